-- A rollback spares them, but a failed statement leaves nothing.
DECLARE @t TABLE (n int NOT NULL);
BEGIN TRAN;
INSERT @t VALUES (1);
ROLLBACK;
INSERT @t VALUES (2), (NULL);
INSERT @t SELECT n + 1 FROM @t;
SELECT a.n FROM @t a ORDER BY a.n;
--> error 515
--> 1
--> 2

DECLARE @i int = 0;
WHILE @i < 3 BEGIN DECLARE @t TABLE (n int); INSERT @t VALUES (@i); SET @i += 1; END
SELECT COUNT(*) FROM @t;
--> 3
