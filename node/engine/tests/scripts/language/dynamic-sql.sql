DECLARE @out int, @status int, @text nvarchar(100) = N'SET @sum = @a + @b';
EXEC @status = sp_executesql @text, N'@a int, @b int = 5, @sum int OUTPUT', @sum = @out OUTPUT, @a = '2';
SELECT @out, @status;
EXEC sp_executesql @text, N'@a int, @b int, @sum int OUTPUT', 1, 1, @out;
SELECT @out;
--> 7 | 0
--> 7

DECLARE @status int;
EXEC @status = sp_executesql N'SELECT 1 / 0';
SELECT @status, @@ERROR;
--> error 8134
--> 8134 | 8134

-- Its variables, USE and SET are its own.
DECLARE @mine int = 1, @tail varchar(30) = 'DB_NAME(), @@NESTLEVEL';
EXEC ('SELECT @mine');
EXEC ('USE msdb; SET LOCK_TIMEOUT 9; SELECT ' + @tail);
EXEC tempdb.sys.sp_executesql N'SELECT DB_NAME(), @@NESTLEVEL';
SELECT DB_NAME(), @@LOCK_TIMEOUT;
--> error 137
--> msdb | 1
--> tempdb | 2
--> master | -1

EXEC sp_executesql 'SELECT 1';
EXEC sp_executesql N'SELECT @a', N'@a int';
EXEC sp_executesql N'SELECT @a', N'@a int', 1, 2;
EXEC sp_executesql N'SELECT @a', N'@a int', @b = 1;
DECLARE @n int;
EXEC sp_executesql N'SELECT @a', N'@a int', @n OUTPUT;
--> error 214
--> error 8178
--> error 8144
--> error 8145
--> error 8162

DECLARE @again nvarchar(99) = N'EXEC sp_executesql @text, N''@text nvarchar(99)'', @text';
EXEC sp_executesql @again, N'@text nvarchar(99)', @again;
PRINT 'never';
--> error 217
SELECT @@NESTLEVEL;
--> 0
