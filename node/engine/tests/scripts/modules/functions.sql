CREATE FUNCTION dbo.Factorial (@n int = 3) RETURNS bigint AS
BEGIN
    IF @n <= 1 RETURN 1;
    RETURN @n * dbo.Factorial(@n - 1);
END;
GO
SELECT dbo.Factorial(n), dbo.Factorial(DEFAULT) FROM (VALUES (1), ('5')) AS v (n);
SELECT dbo.Factorial(n), COUNT(*) FROM (VALUES (0), (1)) AS v (n) GROUP BY dbo.Factorial(n);
SELECT dbo.Factorial(1), @@ROWCOUNT WHERE 1 = 0;
SELECT dbo.Factorial(2), @@ROWCOUNT;
--> 1 | 6
--> 120 | 6
--> 1 | 2
--> 2 | 0
SELECT dbo.Factorial();
--> error 313
SELECT dbo.Factorial(1, 2);
--> error 8144
SELECT dbo.Nothing(1);
--> error 4121
SELECT dbo.Factorial(40);
--> error 217

CREATE FUNCTION dbo.Known (@n int) RETURNS int WITH RETURNS NULL ON NULL INPUT AS BEGIN RETURN 1; END;
GO
SELECT dbo.Known(NULL), dbo.Known(0);
--> NULL | 1

-- An error stops the function, and undoes the statement that called it.
CREATE FUNCTION dbo.Share (@n int) RETURNS int AS
BEGIN
    SET @n = 6 / @n;
    RETURN @n;
END;
GO
CREATE TABLE Note (n int);
INSERT Note SELECT dbo.Share(n) FROM (VALUES (1), (2), (0)) AS v (n);
SELECT COUNT(*), @@NESTLEVEL FROM Note;
--> error 8134 at line 3
--> 0 | 0

CREATE FUNCTION dbo.Upto (@last int) RETURNS @numbers TABLE (n int) AS
BEGIN
    DECLARE @n int = 0;
    WHILE 1 = 1
    BEGIN
        IF @n = @last RETURN;
        SET @n += 1;
        INSERT @numbers VALUES (@n);
    END;
    RETURN;
END;
GO
SELECT SUM(Upto.n) FROM Upto(4);
SELECT a.n, b.n FROM dbo.Upto(2) AS a CROSS APPLY dbo.Upto(a.n) AS b ORDER BY 1, 2;
--> 10
--> 1 | 1
--> 2 | 1
--> 2 | 2

CREATE FUNCTION dbo.Spin (@n int) RETURNS int AS BEGIN WHILE @n = 0 SET @n = 0; RETURN @n; END;
GO
INSERT Note SELECT dbo.Spin(n) FROM (VALUES (1), (0)) AS v (n);
--: spins
--: cancel main
--> cancelled
SELECT COUNT(*), @@NESTLEVEL FROM Note;
--> 0 | 0

CREATE FUNCTION dbo.Bad () RETURNS int AS BEGIN INSERT Note VALUES (1); RETURN 1; END;
--> error 443
CREATE FUNCTION dbo.Bad () RETURNS int AS BEGIN PRINT 1; RETURN 1; END;
--> error 443
CREATE FUNCTION dbo.Bad () RETURNS int AS BEGIN SELECT 1; RETURN 1; END;
--> error 444
CREATE FUNCTION dbo.Bad () RETURNS int AS BEGIN IF 1 = 1 RETURN 1; END;
--> error 455
CREATE FUNCTION dbo.Bad () RETURNS int AS BEGIN EXEC sp_executesql N'SELECT 1'; RETURN 1; END;
GO
SELECT dbo.Bad();
--> error 557
ALTER FUNCTION dbo.Bad () RETURNS TABLE AS RETURN SELECT 1 AS n;
--> error 2010
