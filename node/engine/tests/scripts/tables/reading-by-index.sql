-- Every way through an index gives the rows that a scan would.
CREATE TABLE T (A int, B varchar(5), C int NULL, D date NULL, PRIMARY KEY (A, B DESC));
CREATE INDEX ByC ON T (C DESC);
CREATE UNIQUE INDEX ByD ON T (D);
INSERT T VALUES (1, 'a', 30, '20300101'), (1, 'B', NULL, NULL), (1, 'c', 10, '20300103'),
                (2, 'a', 10, '20300104'), (3, 'a', 20, '20300105');
GO
SELECT C FROM T WHERE A = 1.0 AND B = N'A  ';
SELECT COUNT(*) FROM T WHERE A = 1.5;
SELECT COUNT(*) FROM T WHERE A = '1';
SELECT COUNT(*) FROM T WHERE A = 1e0;
SELECT COUNT(*) FROM T WHERE A < 3000000000 AND A > 1.5;
SELECT COUNT(*) FROM T WHERE A = 1 AND B = 'b' COLLATE Latin1_General_BIN2;
SELECT COUNT(*) FROM T WHERE A = 1 AND B IN ('b' COLLATE Latin1_General_BIN2, 'c' COLLATE Latin1_General_BIN2);
SELECT A FROM T WHERE D = '2030-01-04';
SELECT COUNT(*) FROM T WHERE D = NULL;
SELECT COUNT(*) FROM T WHERE D < CAST('2030-01-03T00:00:01' AS datetime);
--> 30
--> 0
--> 3
--> 3
--> 2
--> 0
--> 1
--> 2
--> 0
--> 2
SELECT B FROM T WHERE A = 1 AND B > 'a' ORDER BY B;
SELECT B FROM T WHERE A = 1 AND B <= 'b' ORDER BY B DESC;
SELECT C FROM T WHERE C < 30 ORDER BY C;
SELECT A, C FROM T WHERE C IN (30, NULL, 10, 30) ORDER BY C DESC, A;
SELECT TOP (2) C FROM T ORDER BY C;
SELECT TOP (2) A, B FROM T ORDER BY A, B;
SELECT COUNT(*) FROM T WHERE C BETWEEN 20 AND 10;
--> B
--> c
--> B
--> a
--> 10
--> 10
--> 20
--> 1 | 30
--> 1 | 10
--> 2 | 10
--> NULL
--> 10
--> 1 | a
--> 1 | B
--> 0
-- A row that the index passes by is never tested.
SELECT A FROM T WHERE 1 / (A - 2) = 1 AND A = 3;
SELECT TOP (1) A FROM T WHERE 1 / (A - 2) = 1 ORDER BY A DESC;
SELECT A FROM T WHERE 1 / (A - 2) = 1 AND A IN (3, 4);
SELECT (SELECT A FROM T WHERE 1 / (A - 2) = 1 AND C = v.C) FROM (VALUES (20)) v (C);
--> 3
--> 3
--> 3
--> 3
SELECT A FROM T WHERE A = 'x';
--> error 245
