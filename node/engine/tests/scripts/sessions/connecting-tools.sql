-- The kinds of question that drivers and query windows ask on connecting.
SELECT @@VERSION, DB_NAME(), SCHEMA_NAME(), ORIGINAL_LOGIN();
--> ...Duologue... | master | dbo | sa
DECLARE @name sysname = CAST(SERVERPROPERTY(N'EDITION') AS sysname)
SELECT @name AS 'Edition', SERVERPROPERTY('engineedition'), SERVERPROPERTY ('productversion'), SERVERPROPERTY('productlevel'),
       CONVERT(bigint, SERVERPROPERTY('EditionID')), SERVERPROPERTY('SqlSortOrder'), SERVERPROPERTY('ProductUpdateLevel')
IF @name <> N'SQL Azure' EXEC ('SELECT CONVERT(nvarchar(40), CONNECTIONPROPERTY(''net_transport''))')
--> Duologue | 2 | 16.0.1000.0 | RTM | -1534726760 | 52 | NULL
--> NULL

CREATE TABLE mine (only_mine int);
GO
SELECT (SELECT CASE WHEN EXISTS (SELECT TOP 1 1 FROM [sys].[all_columns] WITH (NOLOCK)
        WHERE OBJECT_ID(N'sys.xml_indexes') = object_id AND name = N'xml_index_type') THEN 1 ELSE 0 END AS found);
SELECT OBJECT_NAME(object_id) FROM sys.all_columns WHERE name IN ('only_mine', 'host_sku') ORDER BY 1;
--> 0
--> dm_os_host_info
--> mine

SELECT ISNULL(SESSIONPROPERTY ('ANSI_NULLS'), 0), SESSIONPROPERTY('quoted_identifier'),
       SESSIONPROPERTY('NUMERIC_ROUNDABORT'), SESSIONPROPERTY('other'), CONVERT(nvarchar(36), CONTEXT_INFO());
SELECT authenticating_database_id FROM sys.dm_exec_sessions WHERE session_id = @@SPID;
--> 1 | 1 | 0 | NULL | NULL
--> 1

SELECT IS_SRVROLEMEMBER('sysadmin'), IS_SRVROLEMEMBER('sysadmin', 'sa'), IS_SRVROLEMEMBER('sysadmin', 'nobody'),
       IS_SRVROLEMEMBER('none'), IS_MEMBER('db_owner'), IS_MEMBER('db_denydatareader'), IS_MEMBER('none'),
       HAS_DBACCESS('master'), HAS_DBACCESS('none');
--> 1 | 1 | NULL | NULL | 1 | 0 | NULL | 1 | NULL

-- A branch for another edition names a view that is not here.
CREATE TABLE #facts (id int, name sysname, number int, words nvarchar(512))
INSERT #facts EXEC master.dbo.xp_msver
INSERT #facts SELECT more.* FROM sys.dm_os_host_info
CROSS APPLY (VALUES (101, 'platform', 0, host_platform), (102, 'sku', host_sku, ''), (103, 'tier', '', '')) more (a, b, c, d)
IF (SERVERPROPERTY('EngineEdition') = 8)
BEGIN
    DECLARE @cores int
    SET @cores = (SELECT TOP 1 virtual_core_count FROM master.sys.server_resource_stats ORDER BY start_time DESC)
END
SELECT name FROM #facts WHERE (name = 'ProcessorCount' AND number > 0) OR words IN ('Linux', 'Windows') ORDER BY id
DROP TABLE #facts
--> ProcessorCount
--> platform
EXEC xp_msver 'ProductName';
--> 1 | ProductName | NULL | Duologue

SET ROWCOUNT 0 SET TEXTSIZE 2147483647 SET NOCOUNT OFF SET CONCAT_NULL_YIELDS_NULL ON SET ARITHABORT ON
SET LOCK_TIMEOUT -1 SET QUERY_GOVERNOR_COST_LIMIT 0 SET DEADLOCK_PRIORITY NORMAL
SET TRANSACTION ISOLATION LEVEL READ COMMITTED SET ANSI_NULLS ON SET ANSI_NULL_DFLT_ON ON SET ANSI_PADDING ON
SET ANSI_WARNINGS ON SET CURSOR_CLOSE_ON_COMMIT OFF SET IMPLICIT_TRANSACTIONS OFF SET QUOTED_IDENTIFIER ON
SET NOEXEC, PARSEONLY, FMTONLY OFF SET STATISTICS IO, TIME OFF SET STATISTICS XML OFF SET STATISTICS PROFILE OFF
SET SHOWPLAN_TEXT OFF SET SHOWPLAN_ALL OFF SET SHOWPLAN_XML OFF SET NUMERIC_ROUNDABORT OFF
SET ANSI_NULLS, ANSI_PADDING, ANSI_WARNINGS, ARITHABORT, CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER ON
SELECT @@LOCK_TIMEOUT, @@TEXTSIZE
--> -1 | 2147483647
SET SHOWPLAN_XML ON
--> error 40517
