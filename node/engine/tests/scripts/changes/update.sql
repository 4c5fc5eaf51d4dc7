CREATE TABLE T (Id int PRIMARY KEY, A int NOT NULL DEFAULT 7, B int NULL, Twice AS A * 2);
INSERT T (Id, A, B) VALUES (1, 1, 10), (2, 2, 20), (3, 3, 30);
GO
-- Every value comes from the row as it was, and keys may pass through one another.
UPDATE T SET A = B, B = A, Id += 1;
SELECT @@ROWCOUNT;
SELECT * FROM T ORDER BY Id;
--> 3
--> 2 | 10 | 1 | 20
--> 3 | 20 | 2 | 40
--> 4 | 30 | 3 | 60
-- A row that moves ahead in the index that is being read is changed once.
CREATE INDEX ByA ON T (A);
UPDATE T SET A = A + 100 WHERE A > 15;
SELECT A FROM T WHERE A > 0 ORDER BY A;
--> 10
--> 120
--> 130
DECLARE @new int, @old int;
UPDATE T SET @new = A = A + 1, @old = A WHERE Id = 2;
SELECT @new, @old;
UPDATE T SET A = DEFAULT, B = DEFAULT WHERE Id = 2;
SELECT A, B FROM T WHERE Id = 2;
UPDATE TOP (2) T SET B = 0;
SELECT @@ROWCOUNT, COUNT(*) FROM T WHERE B = 0;
UPDATE T SET A = (SELECT SUM(A) FROM T);
SELECT DISTINCT A FROM T;
--> 11 | 10
--> 7 | NULL
--> 2 | 2
--> 257
-- A row that a join gives twice is changed once; one that an outer join lacks is passed over.
DECLARE @add TABLE (Id int, N int);
INSERT @add VALUES (2, 1), (2, 1), (3, 2), (9, 9);
UPDATE x SET x.B = a.N, A += 1 FROM @add AS a LEFT JOIN T AS x ON x.Id = a.Id;
SELECT @@ROWCOUNT;
UPDATE T SET B = B * 10 FROM T AS x JOIN @add AS a ON x.Id = a.Id WHERE a.N = 2;
UPDATE T SET B = a.N FROM @add AS a WHERE T.Id = a.Id - 5;
SELECT Id, A, B FROM T ORDER BY Id;
UPDATE @add SET N = 0 WHERE Id = 2;
SELECT SUM(N) FROM @add;
--> 2
--> 2 | 258 | 1
--> 3 | 258 | 20
--> 4 | 257 | 9
--> 11
UPDATE T SET Id = 3 WHERE Id = 2;
UPDATE T SET A = 10 / (Id - 4);
UPDATE T SET A = NULL;
SELECT SUM(A) FROM T;
--> error 2627
--> error 8134
--> error 515
--> 773
UPDATE T SET A = 1, A = 2;
--> error 264
UPDATE T SET Twice = 1;
--> error 271
UPDATE T SET Missing = 1;
--> error 207
UPDATE T SET A = 1 FROM T AS x JOIN T AS y ON x.Id = y.Id;
--> error 8154
UPDATE T WITH (NOLOCK) SET A = 1;
--> error 1065
CREATE TABLE Counted (Id int IDENTITY);
CREATE QUEUE Q;
GO
UPDATE Counted SET Id = 1;
--> error 8102
DELETE Q;
--> error 416
