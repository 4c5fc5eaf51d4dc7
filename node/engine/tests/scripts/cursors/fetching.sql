CREATE TABLE T (n int, name varchar(10));
INSERT T VALUES (2, 'two'), (1, 'one'), (3, NULL);
GO
-- The FETCH that finds no row leaves the variables alone.
DECLARE @n bigint, @name char(2);
DECLARE c CURSOR LOCAL FAST_FORWARD FOR SELECT n, name FROM T ORDER BY n;
OPEN c;
FETCH c INTO @n, @name;
WHILE @@FETCH_STATUS = 0
BEGIN
    SELECT @n, @name;
    FETCH NEXT FROM c INTO @n, @name;
END;
SELECT @@FETCH_STATUS, @n, @@CURSOR_ROWS;
CLOSE c; OPEN c; FETCH c;
SELECT @@ROWCOUNT, @@FETCH_STATUS;
--> 1 | on
--> 2 | tw
--> 3 | NULL
--> -1 | 3 | -1
--> 1 | one
--> 1 | 0

DECLARE s INSENSITIVE SCROLL CURSOR FOR SELECT n FROM T ORDER BY n FOR READ ONLY;
DECLARE @back int = -2;
OPEN s;
SELECT @@CURSOR_ROWS;
FETCH LAST FROM s; FETCH PRIOR FROM s; FETCH RELATIVE 0 FROM s; FETCH FIRST FROM s; FETCH ABSOLUTE @back FROM s;
--> 3
--> 3
--> 2
--> 2
--> 1
--> 2

-- A move past either end stops just beyond it.
FETCH RELATIVE 100 FROM s; SELECT @@FETCH_STATUS; FETCH PRIOR FROM s;
FETCH ABSOLUTE -100 FROM s; FETCH NEXT FROM s;
FETCH ABSOLUTE 0 FROM s; SELECT @@FETCH_STATUS;
CLOSE s; SELECT @@CURSOR_ROWS;
--> -1
--> 3
--> 1
--> -1
--> 0

-- Variables are read at DECLARE, and rows at OPEN.
DECLARE @least int = 2, @rows int;
DECLARE @extra TABLE (n int);
DECLARE c CURSOR LOCAL STATIC FOR SELECT T.n FROM T JOIN @extra AS e ON e.n = T.n WHERE T.n >= @least ORDER BY 1;
SET @least = 0;
INSERT @extra VALUES (1), (2), (4);
OPEN c;
INSERT T VALUES (4, 'four');
FETCH c; FETCH c;
SELECT @@FETCH_STATUS, @least;
--> 2
--> -1 | 0

DECLARE @n int, @id uniqueidentifier;
DECLARE c CURSOR LOCAL FOR SELECT n FROM T;
FETCH c INTO @n;
CLOSE c;
OPEN c;
OPEN c;
FETCH PRIOR FROM c;
FETCH c INTO @n, @n;
FETCH c INTO @id;
DEALLOCATE c;
OPEN c;
--> error 16917
--> error 16917
--> error 16905
--> error 16911
--> error 16924
--> error 16922
--> error 16916

DECLARE c CURSOR LOCAL GLOBAL FOR SELECT 1;
--> error 1048
DECLARE c CURSOR DYNAMIC FOR SELECT 1;
--> error 40517
DECLARE c CURSOR FOR SELECT missing FROM T;
--> error 207
PRINT 'not reached'; FETCH s INTO @undeclared;
--> error 137
