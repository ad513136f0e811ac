-- What each customer used in each month. An event counts once, however often it is sent.
CREATE RECORDING IF NOT EXISTS invoices WITH (dedupe = 'event_id') AS
  SELECT customer, date_trunc('month', used_at) AS month, sum(amount) AS total, count(*) AS events
  FROM usage GROUP BY customer, month;

CREATE TABLE IF NOT EXISTS plans (customer text PRIMARY KEY, monthly_fee decimal(12, 2) NOT NULL);
INSERT OR REPLACE INTO plans VALUES ('acme', 49.00), ('globex', 0);
