CREATE TABLE T (Id int PRIMARY KEY, Kind char(1), N int);
INSERT T VALUES (1, 'a', 5), (2, 'a', 4), (3, 'b', 3), (4, 'b', 2), (5, 'c', 1);
GO
WITH next AS (SELECT TOP (1) * FROM T ORDER BY N) DELETE next OUTPUT deleted.*;
--> 5 | c | 1
WITH ranked AS (SELECT ROW_NUMBER() OVER (PARTITION BY Kind ORDER BY Id) AS Place FROM T)
DELETE FROM ranked WHERE Place > 1;
SELECT Id FROM T ORDER BY Id;
--> 1
--> 3
UPDATE d SET Amount = Doubled OUTPUT deleted.Amount, inserted.Amount
FROM (SELECT N, N * 2 FROM T WHERE Kind = 'b') AS d (Amount, Doubled);
--> 3 | 6
WITH doomed AS (SELECT MAX(Id) AS Id FROM T) DELETE T WHERE Id IN (SELECT Id FROM doomed);
SELECT Id FROM T;
--> 1
CREATE VIEW V (Number, Amount, More) AS SELECT Id, N, N + 1 FROM T WHERE Kind = 'a';
GO
INSERT T VALUES (6, 'z', 0);
UPDATE V SET Amount = More;
SELECT Id, N FROM T ORDER BY Id;
DELETE v FROM V AS v JOIN T ON T.Id = v.Number;
SELECT Id FROM T;
--> 1 | 6
--> 6 | 0
--> 6
UPDATE V SET More = 1;
--> error 4406
WITH kinds AS (SELECT Kind FROM T GROUP BY Kind) DELETE kinds;
--> error 4403
WITH total AS (SELECT SUM(N) AS N FROM T) DELETE total;
--> error 4403
