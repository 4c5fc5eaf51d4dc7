SELECT SUSER_SNAME(), SUSER_NAME(), SYSTEM_USER, ORIGINAL_LOGIN(), SUSER_SNAME(0x01), SUSER_NAME(77);
SELECT USER_NAME(), CURRENT_USER, SESSION_USER, USER, USER_NAME(2), USER_ID('dbo');
SELECT 1 WHERE @@SERVERNAME = SERVERPROPERTY('ServerName');
SELECT DATABASEPROPERTYEX('master', 'Status'), DATABASEPROPERTYEX('master', 'IsAutoClose') + '1',
       DATABASEPROPERTYEX('nowhere', 'Status');
--> sa | sa | sa | sa | sa | NULL
--> dbo | dbo | dbo | dbo | guest | 1
--> 1
--> ONLINE | 1 | NULL

SELECT CONTEXT_INFO();
BEGIN TRAN;
SET CONTEXT_INFO 0x1256;
ROLLBACK;
SELECT DATALENGTH(CONTEXT_INFO()), CAST(SUBSTRING(CONTEXT_INFO(), 1, 2) AS int);
--> NULL
--> 128 | 4694

DECLARE @at datetime = '2020-03-04 05:06:07.123';
EXEC sp_set_session_context 'tenant', 4, @read_only = 1;
EXEC sys.sp_set_session_context @key = N'at', @value = @at;
SELECT SESSION_CONTEXT(N'tenant') + 1, DATEPART(ms, CAST(SESSION_CONTEXT(N'at') AS datetime)), SESSION_CONTEXT(N'x');
EXEC sp_set_session_context 'at', NULL;
SELECT SESSION_CONTEXT(N'at');
EXEC sp_set_session_context 'tenant', 5;
--> 5 | 123 | NULL
--> NULL
--> error 15664

-- A seed fixes the calls after it too. Each call has one value for all rows.
SELECT STR(RAND(100), 8, 6), STR(RAND(), 8, 6), STR(RAND(), 8, 6);
SELECT COUNT(DISTINCT r) FROM (SELECT RAND() AS r FROM (VALUES (1), (2), (3)) v (n)) d;
--> 0.715437 | 0.284634 | 0.013104
--> 1

SELECT CAST(DECOMPRESS(COMPRESS(N'twice over')) AS nvarchar(20)), CAST(SUBSTRING(COMPRESS('a'), 1, 2) AS int);
SELECT DECOMPRESS(0x0102);
--> twice over | 8075
--> error 9826

-- What SQL Server has is unsupported; the rest is unknown.
SELECT SOUNDEX('a');
--> error 40517
SELECT NO_SUCH_FUNCTION('a');
--> error 195
SELECT * FROM sys.dm_os_wait_stats;
--> error 40517
SELECT * FROM sys.no_such_view;
--> error 208
EXEC sp_monitor;
EXEC sp_no_such_procedure;
--> error 40517
--> error 2812
