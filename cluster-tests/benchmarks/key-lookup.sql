-- The cost of a lookup by primary key, in a table of 10,000 rows and in one of 1,000,000.
-- Keys are drawn evenly from the whole table. Three rounds each, of 200,000 lookups.
SET NOCOUNT ON;
CREATE TABLE small (id int PRIMARY KEY, payload varchar(100) NOT NULL);
CREATE TABLE large (id int PRIMARY KEY, payload varchar(100) NOT NULL);
GO
DECLARE @id int = 0;
WHILE @id < 10000
BEGIN
    INSERT small VALUES (@id, CONCAT('row ', @id, ' ', NEWID()));
    SET @id += 1;
END;
SET @id = 0;
WHILE @id < 1000000
BEGIN
    INSERT large SELECT @id + id, CONCAT('row ', @id + id, ' ', NEWID()) FROM small;
    SET @id += 10000;
END;
GO
CREATE TABLE rounds (table_rows int, microseconds decimal(9, 2));
GO
CREATE PROCEDURE measure @table sysname, @rows int AS
DECLARE @loop nvarchar(max) = N'
    DECLARE @n bigint = 0, @payload varchar(100), @found int = 0, @start datetime2 = SYSUTCDATETIME();
    WHILE @n < 200000
    BEGIN
        SELECT @payload = payload, @found += 1 FROM ' + QUOTENAME(@table) + N' WHERE id = @key;
        SELECT @n += 1, @key = (CAST(@key AS bigint) + 618037) % @rows;
    END;
    IF @found <> @n THROW 50000, ''A key was not found.'', 1;
    INSERT rounds VALUES (@rows, DATEDIFF_BIG(microsecond, @start, SYSUTCDATETIME()) / CAST(@n AS float));';
DECLARE @first int = RAND() * @rows;
EXEC sp_executesql @loop, N'@rows int, @key int', @rows, @first;
GO
EXEC measure 'small', 10000;
EXEC measure 'large', 1000000;
GO 3
SELECT table_rows, STRING_AGG(CAST(microseconds AS varchar(12)), ', ') AS microseconds_for_each_lookup
FROM rounds GROUP BY table_rows ORDER BY table_rows;
