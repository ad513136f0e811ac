CREATE RECORDING per_minute AS
SELECT window_start AS minute, count(*) AS readings, avg(celsius) AS mean, max(celsius) AS highest
FROM TUMBLE(sensors, taken_at, INTERVAL 1 MINUTE)
GROUP BY window_start;
