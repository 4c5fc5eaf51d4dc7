-- Ranks are the same whether their rows stream, or are buffered for an aggregate over the same window.
CREATE TABLE t (part int, n int);
INSERT t VALUES (1, 10), (1, 10), (1, 20), (2, 5), (2, 7);
SELECT part, ROW_NUMBER() OVER (PARTITION BY part ORDER BY n) AS r, RANK() OVER (PARTITION BY part ORDER BY n),
    DENSE_RANK() OVER (PARTITION BY part ORDER BY n) FROM t ORDER BY part, r;
--> 1 | 1 | 1 | 1
--> 1 | 2 | 1 | 1
--> 1 | 3 | 3 | 2
--> 2 | 1 | 1 | 1
--> 2 | 2 | 2 | 2
SELECT part, RANK() OVER (PARTITION BY part ORDER BY n) AS r, SUM(n) OVER (PARTITION BY part ORDER BY n) FROM t ORDER BY part, r;
--> 1 | 1 | 20
--> 1 | 1 | 20
--> 1 | 3 | 40
--> 2 | 1 | 5
--> 2 | 2 | 12
-- Under a constant order all rows are peers.
SELECT DISTINCT RANK() OVER (ORDER BY (SELECT NULL)), SUM(n) OVER (ORDER BY (SELECT NULL)) FROM t;
--> 1 | 52
