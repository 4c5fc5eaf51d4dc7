-- Comparing every pair would take many minutes for any one of these.
CREATE TABLE t (n int, s varchar(10));
WITH d (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < 99)
INSERT t SELECT x.i * 100 + y.i, x.i * 100 + y.i FROM d x, d y
GO
SELECT COUNT(*) FROM t x, t y, t z WHERE x.n = z.n + 1 AND y.s = z.n
--> 9999
SELECT COUNT(*) FROM t x WHERE EXISTS (SELECT * FROM t y JOIN t z ON z.n = y.n WHERE y.n = x.n + 2)
--> 9998
SELECT COUNT(*) FROM t x WHERE 1 = (SELECT c FROM (SELECT n, COUNT(*) c FROM t GROUP BY n) g WHERE g.n = x.n)
--> 10000
-- A TOP reads only as many of these 10^12 rows as it gives.
SELECT MAX(i) FROM (SELECT TOP (5) ROW_NUMBER() OVER (ORDER BY (SELECT NULL)) AS i FROM t x, t y, t z) AS tally
--> 5
