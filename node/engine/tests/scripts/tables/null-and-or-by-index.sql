CREATE TABLE t (id int PRIMARY KEY, a int, u int UNIQUE, z int, INDEX by_a (a DESC));
INSERT t VALUES (1, 5, 1, 0), (2, NULL, NULL, 1), (3, 6, 3, 1), (4, NULL, 4, 1);
-- Row 1 would divide by zero if it were read.
SELECT id FROM t WHERE 1 / z = 1 AND a IS NULL ORDER BY id DESC;
--> 4
--> 2
SELECT id FROM t WHERE 1 / z = 1 AND u IS NULL;
--> 2
SELECT id FROM t WHERE 1 / z = 1 AND (id = 4 OR id = NULL OR id = 3 OR id = 4) ORDER BY id;
--> 3
--> 4
SELECT COUNT(*) FROM t WHERE id = 4 OR a = 5;
SELECT COUNT(*) FROM t WHERE a = 5 OR a IS NULL;
SELECT COUNT(*) FROM t WHERE a = 5 AND a IS NULL;
SELECT COUNT(*) FROM t WHERE a IS NOT NULL;
--> 2
--> 3
--> 0
--> 2
