CREATE TABLE t (id int, g char(1), n int)
INSERT t VALUES (1, 'a', 10), (2, 'a', 20), (3, 'a', 20), (4, 'b', 5), (5, 'b', NULL)
GO
SELECT id, ROW_NUMBER() OVER (PARTITION BY g ORDER BY id DESC), RANK() OVER (ORDER BY n DESC),
    DENSE_RANK() OVER (ORDER BY n DESC), NTILE(3) OVER (ORDER BY id)
FROM t ORDER BY id
--> 1 | 3 | 3 | 2 | 1
--> 2 | 2 | 1 | 1 | 1
--> 3 | 1 | 1 | 1 | 2
--> 4 | 2 | 4 | 3 | 2
--> 5 | 1 | 5 | 4 | 3

-- A running total takes in the rows that tie with the one at hand.
SELECT LAG(n) OVER (ORDER BY id), LEAD(id, 2, 0) OVER (ORDER BY id), SUM(n) OVER (ORDER BY n), COUNT(*) OVER (),
    FIRST_VALUE(id) OVER (ORDER BY id), LAST_VALUE(id) OVER (ORDER BY id)
FROM t WHERE g = 'a' ORDER BY id
--> NULL | 3 | 10 | 3 | 1 | 1
--> 10 | 0 | 50 | 3 | 1 | 2
--> 20 | 0 | 50 | 3 | 1 | 3

SELECT g, RANK() OVER (ORDER BY SUM(n)), SUM(COUNT(*)) OVER () FROM t GROUP BY g ORDER BY g
--> a | 2 | 5
--> b | 1 | 5

-- A filter outside does not change the numbering.
SELECT r FROM (SELECT id, ROW_NUMBER() OVER (ORDER BY id) r FROM t) x WHERE id = 4
--> 4

SELECT id FROM t WHERE ROW_NUMBER() OVER (ORDER BY id) = 1
--> error 4108
SELECT ROW_NUMBER() OVER (PARTITION BY g) FROM t
--> error 4112

SELECT g, STRING_AGG(n, '-') WITHIN GROUP (ORDER BY id DESC) FROM t GROUP BY g ORDER BY g
--> a | 20-20-10
--> b | 5

SELECT TOP 1 WITH TIES n FROM t ORDER BY n DESC
SELECT TOP 21 PERCENT id FROM t ORDER BY id
SELECT id FROM t ORDER BY id OFFSET 3 ROWS FETCH NEXT 1 ROWS ONLY
SELECT id FROM t ORDER BY id OFFSET 9 ROWS
--> 20
--> 20
--> 1
--> 2
--> 4
SELECT TOP 1 WITH TIES n FROM t
--> error 1062
SELECT id FROM t ORDER BY id OFFSET -1 ROWS
--> error 10742
SELECT TOP 101 PERCENT id FROM t
--> error 1031

SELECT CHOOSE(2, 'x', 'y'), CHOOSE(3, 'x', 'y'), IIF(1 > 2, 'yes', 'no')
--> y | NULL | no
