CREATE TABLE n (v int);
INSERT n VALUES (1), (2), (3);
GO
SELECT v, (SELECT COUNT(*) FROM n i WHERE i.v < n.v), (SELECT MAX(v) FROM n) FROM n ORDER BY v;
--> 1 | 0 | 3
--> 2 | 1 | 3
--> 3 | 2 | 3

-- Through two levels, and from a derived table.
SELECT a.v FROM n a
WHERE EXISTS (SELECT * FROM (SELECT v FROM n WHERE v > a.v) b WHERE b.v + a.v IN (SELECT c.v + a.v FROM n c WHERE c.v = 2));
--> 1

SELECT v FROM n WHERE v IN (SELECT '2');
SELECT v FROM n WHERE v NOT IN (SELECT NULLIF(v, 2) FROM n);
SELECT v FROM n WHERE v >= ALL (SELECT v FROM n);
SELECT COUNT(*) FROM n WHERE v <> ANY (SELECT 1);
SELECT 'empty' WHERE NULL NOT IN (SELECT v FROM n WHERE v > 9);
--> 2
--> 3
--> 2
--> empty

IF EXISTS (SELECT * FROM n GROUP BY v % 2 HAVING COUNT(*) > 1) PRINT 'repeated';
--> print repeated

SELECT v % 2, (SELECT COUNT(*) FROM n i WHERE i.v = o.v) FROM n o GROUP BY v % 2;
--> error 8120

-- A subquery that is not needed does not run.
SELECT CASE WHEN 1 = 1 THEN 0 ELSE (SELECT v FROM n) END;
SELECT (SELECT v FROM n);
SELECT (SELECT v, v FROM n);
--> 0
--> error 512
--> error 116
