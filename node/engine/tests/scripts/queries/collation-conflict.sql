-- Two columns of different collations can be compared only once COLLATE has chosen.
CREATE TABLE t (a varchar(5) COLLATE Latin1_General_CS_AS, b varchar(5) COLLATE Latin1_General_CI_AI);
INSERT t VALUES ('x', 'X');
GO
SELECT 1 FROM t WHERE a = b;
--> error 468
SELECT 1 FROM t WHERE b LIKE a;
--> error 468
SELECT 1 FROM t WHERE b IN (SELECT a FROM t);
--> error 468
SELECT COUNT(*) FROM t WHERE a COLLATE Latin1_General_CI_AI = b;
--> 1
