CREATE TABLE staff (id int, boss int)
INSERT staff VALUES (1, NULL), (2, 1), (3, 1), (4, 3)
GO
-- A name means an earlier table of the WITH, and otherwise the stored one.
WITH heads AS (SELECT id FROM staff WHERE boss IS NULL), staff (n) AS (SELECT id + 10 FROM heads)
SELECT n, (SELECT COUNT(*) FROM heads), (SELECT COUNT(*) FROM dbo.staff) FROM staff
--> 11 | 1 | 4

WITH tree AS (
    SELECT id, 0 AS depth FROM staff WHERE boss IS NULL
    UNION ALL SELECT s.id, depth + 1 FROM staff s JOIN tree t ON s.boss = t.id)
SELECT * FROM tree ORDER BY id
--> 1 | 0
--> 2 | 1
--> 3 | 1
--> 4 | 2

-- 100 levels may follow the anchor.
WITH n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 100) SELECT MAX(i) FROM n
--> 100
WITH n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 101) SELECT MAX(i) FROM n
--> error 530
WITH n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 500) SELECT MAX(i) FROM n OPTION (MAXRECURSION 0)
--> 500
WITH n (i) AS (SELECT 7 UNION ALL SELECT i + 1 FROM n) SELECT TOP 1 i FROM n
--> 7

WITH n (i) AS (SELECT 5 UNION ALL SELECT i + 1 FROM n WHERE i < 6) INSERT staff SELECT i, 4 FROM n
SELECT COUNT(*) FROM staff WHERE boss = 4
--> 2

WITH n (s) AS (SELECT 'a' UNION ALL SELECT s + 'a' FROM n) SELECT * FROM n
--> error 240
WITH n (i) AS (SELECT 1 UNION SELECT i FROM n) SELECT * FROM n
--> error 252
WITH n (i) AS (SELECT 1 UNION ALL SELECT x.i FROM n x, n y) SELECT * FROM n
--> error 253
WITH n (i) AS (SELECT 1 UNION ALL SELECT MAX(i) FROM n) SELECT * FROM n
--> error 467
WITH n (i) AS (SELECT 1), n (i) AS (SELECT 2) SELECT * FROM n
--> error 239

-- It does not see the columns around the place that names it.
WITH n (i) AS (SELECT boss) SELECT (SELECT i FROM n) FROM staff
--> error 207
