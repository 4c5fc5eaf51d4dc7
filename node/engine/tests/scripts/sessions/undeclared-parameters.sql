CREATE TABLE files (id int IDENTITY, name nvarchar(40), content varbinary(max));
GO
EXEC sp_describe_undeclared_parameters N'INSERT files VALUES (@P1, @P2)';
--> 1 | @P1 | 231 | nvarchar(40) | 80 | 0 | 0 | ? | ? | ? | ? | ? | ? | ? | ? | ? | 0 | 0 | 0 | 1 | 0 | NULL | 231 | 80
--> 2 | @P2 | 165 | varbinary(max) | -1 | 0 | 0 | ? | ? | ? | ? | ? | ? | ? | ? | ? | 0 | 0 | 0 | 1 | 0 | NULL | 165 | 65535
EXEC sp_describe_undeclared_parameters N'UPDATE files SET name = @given WHERE @id = id', N'@given nchar(1)';
--> 1 | @id | 56 | int | 4 | 10 | 0 | ? | ? | ? | ? | ? | ? | ? | ? | ? | 0 | 0 | 0 | 1 | 0 | NULL | 38 | 4
EXEC sp_describe_undeclared_parameters N'SELECT @a + @b';
--> error 11506
CREATE PROCEDURE stamp @name nvarchar(9), @at datetime2(3) AS RETURN;
GO
EXEC sp_describe_undeclared_parameters N'EXEC stamp @P1, @at = @P2; DELETE files WHERE name = @P3';
--> 1 | @P1 | 231 | nvarchar(9) | 18 | 0 | 0 | ? | ? | ? | ? | ? | ? | ? | ? | ? | 0 | 0 | 0 | 1 | 0 | @name | 231 | 18
--> 2 | @P2 | 42 | datetime2(3) | 7 | 23 | 3 | ? | ? | ? | ? | ? | ? | ? | ? | ? | 0 | 0 | 0 | 1 | 0 | @at | 42 | 7
--> 3 | @P3 | 231 | nvarchar(40) | 80 | 0 | 0 | ? | ? | ? | ? | ? | ? | ? | ? | ? | 0 | 0 | 0 | 1 | 0 | NULL | 231 | 80

-- A type is found through joins, derived tables, VALUES, CASE and MERGE.
CREATE TABLE #described (n int, name sysname, a int, type sysname NULL, b int, c int, d int, e int, f sysname NULL,
    g sysname NULL, user_type sysname NULL, h sysname NULL, i int, j sysname NULL, k sysname NULL, l sysname NULL, m bit,
    o bit, p bit, q bit, is_output bit, formal sysname NULL, r int, s int);
CREATE TABLE stock (id bigint PRIMARY KEY, code varchar(5), price decimal(9, 2), at datetime2(6));
CREATE TYPE ids AS TABLE (id int);
GO
CREATE PROCEDURE types_in @text nvarchar(max) AS
DELETE #described;
INSERT #described EXEC sp_describe_undeclared_parameters @text;
SELECT STRING_AGG(CONCAT(type, user_type, IIF(is_output = 1, ' out', '')), ', ') WITHIN GROUP (ORDER BY n) FROM #described;
GO
CREATE PROCEDURE take @ids ids READONLY, @count smallint OUTPUT AS RETURN;
GO
EXEC types_in 'INSERT stock (id, at) SELECT a, b FROM (VALUES (@1, @2), (@3, @4)) v (a, b)';
EXEC types_in 'MERGE stock USING (SELECT @1 AS k, @2 AS t) s ON id = k WHEN NOT MATCHED THEN INSERT (id, at) VALUES (k, t);';
EXEC types_in 'UPDATE s SET at = CASE WHEN s.id = @1 THEN @2 ELSE @3 END FROM stock s JOIN files f ON f.name = @4';
EXEC types_in 'IF EXISTS (SELECT TOP (@1) 1 FROM stock WHERE code IN (@2, @3)) EXEC @4 = take @count = @5 OUTPUT, @ids = @6';
EXEC types_in 'BEGIN DIALOG @1 FROM SERVICE a TO SERVICE @2; SEND ON CONVERSATION @1 (@3)';
--> bigint, datetime2(6), bigint, datetime2(6)
--> bigint, datetime2(6)
--> bigint, datetime2(6), datetime2(6), nvarchar(40)
--> bigint, varchar(5), varchar(5), int out, smallint out, ids
--> uniqueidentifier, nvarchar(max), varbinary(max)

-- One that is computed with, or that nothing tells of, gets a type that loses nothing.
EXEC types_in 'SELECT @1 FROM stock WHERE code LIKE @2 AND price * @3 > 1 AND code + @4 = code AND at > DATEADD(day, @5, @6)';
--> nvarchar(max), nvarchar(max), decimal(38,19), nvarchar(max), bigint, datetime2(7)

-- A type holds all that its parameter meets, or the driver would cut the value to fit.
CREATE TABLE readings (i int, f float, t datetime2(7), v varchar(5), s nvarchar(400));
GO
EXEC sp_describe_undeclared_parameters N'UPDATE readings SET f = i * @P1, i = i + @P2, t = COALESCE(@P3, GETDATE()) WHERE i >= @P4;
    INSERT readings (v, s, f) SELECT x, x, ISNULL(@P6, 0) FROM (VALUES (@P5)) t (x)';
--> 1 | @P1 | 62 | float | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ?
--> 2 | @P2 | 56 | int | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ?
--> 3 | @P3 | 42 | datetime2(7) | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ?
--> 4 | @P4 | 106 | decimal(38,19) | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ?
--> 5 | @P6 | 62 | float | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ?
--> 6 | @P5 | 231 | nvarchar(max) | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ? | ?
