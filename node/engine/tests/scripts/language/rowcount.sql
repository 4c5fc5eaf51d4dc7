DECLARE @t TABLE (n int);
DECLARE @x int;
INSERT @t VALUES (1), (2), (3);
DECLARE @bare int;
SELECT @@ROWCOUNT;
SELECT @x = n FROM @t WHERE n > 1;
SELECT @@ROWCOUNT;
SET @x = (SELECT n FROM @t WHERE n > 5);
SELECT @@ROWCOUNT;
IF @@ROWCOUNT = 1 SELECT @@ROWCOUNT;
SET NOCOUNT OFF;
SELECT @@ROWCOUNT;
EXEC ('DECLARE @n int; SELECT @n = n FROM (VALUES (1), (2)) t (n)');
SELECT @@ROWCOUNT;
--> 3
--> 2
--> 1
--> 0
--> 0
--> 2

--: show done
DECLARE @t TABLE (n int);
INSERT @t VALUES (1), (2);
EXEC ('SELECT 1');
SET NOCOUNT ON;
INSERT @t VALUES (3);
SELECT @@ROWCOUNT;
--> done insert 2
--> 1
--> done select 1 inside
--> done call 0
--> done insert
--> 1
--> done select
