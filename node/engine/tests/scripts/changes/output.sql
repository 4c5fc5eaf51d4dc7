CREATE TABLE T (Id int IDENTITY PRIMARY KEY, N int DEFAULT 1, Twice AS N * 2);
CREATE TABLE Log (Seq int IDENTITY, Was int NOT NULL, Now int);
GO
INSERT T (N) OUTPUT inserted.* VALUES (5), (DEFAULT);
--> 1 | 5 | 10
--> 2 | 1 | 2
UPDATE x SET N += v.Step
OUTPUT deleted.N, inserted.N INTO Log (Was, Now)
OUTPUT inserted.Twice, v.Step
FROM T AS x JOIN (VALUES (1, 3)) AS v (Id, Step) ON v.Id = x.Id;
SELECT @@ROWCOUNT, * FROM Log;
--> 16 | 3
--> 1 | 1 | 5 | 8
DECLARE @gone TABLE (Id int);
DELETE T OUTPUT deleted.Id INTO @gone WHERE N = 1;
SELECT Id FROM @gone;
--> 2
-- If INTO fails, so does all of the statement.
DECLARE @rows TABLE (N int);
INSERT @rows VALUES (NULL);
DELETE @rows OUTPUT deleted.N INTO Log (Was);
DELETE T OUTPUT NULL INTO Log (Was);
SELECT (SELECT COUNT(*) FROM @rows), (SELECT COUNT(*) FROM T);
--> error 515
--> error 515
--> 1 | 1
DELETE T OUTPUT inserted.Id;
--> error 4104
CREATE TRIGGER Logged ON Log AFTER INSERT AS RETURN;
GO
INSERT Log (Was) OUTPUT inserted.Was VALUES (1);
--> error 334
DELETE T OUTPUT deleted.N INTO Log (Was);
--> error 331
