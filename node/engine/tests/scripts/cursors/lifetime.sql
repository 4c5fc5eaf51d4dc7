CREATE TABLE T (n int);
INSERT T VALUES (1), (2), (3);
GO
DECLARE @least int = 2;
DECLARE kept CURSOR FOR SELECT n FROM T WHERE n >= @least ORDER BY n;
DECLARE brief CURSOR LOCAL FOR SELECT n FROM T;
GO
SELECT CURSOR_STATUS('global', 'kept'), CURSOR_STATUS('local', 'brief'), CURSOR_STATUS('local', 'kept');
DECLARE KEPT CURSOR FOR SELECT 1;
--> -1 | -3 | -3
--> error 16915

-- A local cursor hides a global one, but not from dynamic SQL.
DECLARE kept CURSOR LOCAL STATIC FOR SELECT n FROM T WHERE n < 0;
OPEN kept; OPEN GLOBAL kept;
SELECT CURSOR_STATUS('local', 'kept'), CURSOR_STATUS('global', 'kept');
EXEC ('FETCH kept');
--> 0 | 1
--> 2

--: on other
FETCH kept;
--> error 16916

--: on main
BEGIN TRAN; COMMIT; BEGIN TRAN; ROLLBACK;
FETCH kept;
--> 3

SET CURSOR_CLOSE_ON_COMMIT ON;
BEGIN TRAN; BEGIN TRAN; COMMIT;
SELECT CURSOR_STATUS('global', 'kept');
COMMIT;
SELECT CURSOR_STATUS('global', 'kept');
OPEN kept; BEGIN TRAN; ROLLBACK;
SELECT CURSOR_STATUS('global', 'kept');
--> 1
--> -1
--> -1

-- A cursor lasts until its last reference goes.
DECLARE @a CURSOR, @b CURSOR;
SELECT CURSOR_STATUS('variable', '@a'), CURSOR_STATUS('variable', '@none');
SET @a = kept; SET @b = @a;
DEALLOCATE kept;
OPEN @a; FETCH @a; DEALLOCATE @a; FETCH @b;
FETCH @a;
SET @b = CURSOR SCROLL FOR SELECT n FROM T ORDER BY n DESC;
OPEN @b; FETCH LAST FROM @b;
--> -2 | -3
--> 2
--> 3
--> error 16950
--> 1

DECLARE @n int; OPEN @n;
--> error 16948
DECLARE @c CURSOR; PRINT @c;
--> error 16949

DECLARE @rows TABLE (n int);
DECLARE stranded CURSOR FOR SELECT n FROM @rows;
GO
OPEN stranded;
--> error 40517

-- With that one, there is room for 999.
DECLARE @n int = 0, @sql varchar(100);
WHILE @n < 1000
BEGIN
    SET @sql = 'DECLARE c' + CAST(@n AS varchar) + ' CURSOR FOR SELECT 1';
    EXEC (@sql);
    SET @n += 1;
END;
DEALLOCATE c0;
EXEC (@sql);
--> error 701

--: on other
CREATE TABLE #work (n int); INSERT #work VALUES (5), (6);
GO
CREATE PROCEDURE Nested @depth int AS
DECLARE @n int;
DECLARE c CURSOR LOCAL FOR SELECT n * @depth FROM #work ORDER BY n;
OPEN c; FETCH c INTO @n;
IF @depth = 1 EXEC Nested 10;
FETCH c INTO @n; SELECT @n;
GO
EXEC Nested 1;
--> 60
--> 6
