CREATE TABLE t (id int PRIMARY KEY, kind int, n int, s varchar(5), INDEX by_n (kind, n DESC), INDEX by_s (s));
SELECT MAX(id) FROM t;
--> NULL
INSERT t VALUES (1, 1, NULL, NULL), (2, 1, 7, 'a'), (3, 1, 5, 'B'), (4, 2, NULL, NULL), (5, 3, 9, NULL);
SELECT (SELECT MIN(id) FROM t), (SELECT MAX(id) FROM t WHERE n < 9), (SELECT MIN(n) FROM t);
SELECT MIN(id), MAX(id) FROM t;
SELECT (SELECT MIN(s) FROM t), (SELECT MIN(s COLLATE Latin1_General_BIN) FROM t);
--> 1 | 3 | 5
--> 1 | 5
--> a | B
SELECT k, (SELECT MIN(n) FROM t WHERE kind = k), (SELECT MAX(n) FROM t WHERE kind = k)
FROM (VALUES (1), (2), (4)) AS v (k) ORDER BY k;
--> 1 | 5 | 7
--> 2 | NULL | NULL
--> 4 | NULL | NULL
-- An index spares the other rows, one of which would divide by zero.
SELECT MAX(id) FROM t WHERE 10 / (id - 1) > 0;
--> 5
