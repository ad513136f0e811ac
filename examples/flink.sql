-- Start `schemalog dev` and run producer.py first. Then, with the jars of docs/flink.md in Flink's lib folder:
--   bin/sql-client.sh -f flink.sql

SET 'execution.runtime-mode' = 'batch';
SET 'sql-client.execution.result-mode' = 'tableau';

CREATE CATALOG shop WITH ('type' = 'schemalog', 'url' = 'http://127.0.0.1:8081');
CREATE CATALOG kafka WITH ('type' = 'schemalog', 'url' = 'http://127.0.0.1:8081', 'catalog' = 'kafka');

-- The topic is a table already, without its bad record. The hint makes the query end.
CREATE VIEW IF NOT EXISTS shop.`default`.spending AS
SELECT customer, SUM(total) AS total
FROM kafka.topics.orders /*+ OPTIONS('scan.bounded.mode' = 'latest-offset') */
GROUP BY customer;

-- The view is kept for the next session, and `schemalog table list` shows it.
SELECT * FROM shop.`default`.spending;
