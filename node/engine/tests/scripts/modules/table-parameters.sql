CREATE TYPE dbo.Numbers AS TABLE (n int);
GO
CREATE PROCEDURE Total @numbers dbo.Numbers READONLY, @plus int = 0 AS SELECT SUM(n) + @plus FROM @numbers;
GO
CREATE FUNCTION dbo.Largest (@numbers dbo.Numbers READONLY) RETURNS int AS BEGIN RETURN (SELECT MAX(n) FROM @numbers); END;
GO
DECLARE @some dbo.Numbers;
DECLARE @other TABLE (word varchar(9));
INSERT @some VALUES (1), (2);
EXEC Total @plus = 10, @numbers = @some;
EXEC Total;
EXEC sp_executesql N'SELECT COUNT(*) FROM @t', N'@t dbo.Numbers READONLY', @some;
EXEC Total @other;
EXEC Total 1;
SELECT dbo.Largest(@some), @@NESTLEVEL;
--> 13
--> NULL
--> 2
--> error 206
--> error 206
--> 2 | 0

CREATE PROCEDURE Bad @numbers dbo.Numbers AS RETURN;
--> error 352
CREATE PROCEDURE Bad @n int READONLY AS RETURN;
--> error 346
CREATE PROCEDURE Bad @numbers dbo.Numbers READONLY AS INSERT @numbers VALUES (1);
--> error 10700
