-- What operators paste: counters, locks, waits, texts and sizes.
CREATE TABLE t (id int PRIMARY KEY);
CREATE ROUTE here WITH ADDRESS = 'LOCAL'; CREATE QUEUE q; CREATE SERVICE s ON QUEUE q ([DEFAULT]);
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE s TO SERVICE 's';
SEND ON CONVERSATION @h (0x01); SEND ON CONVERSATION @h (REPLICATE(CAST('x' AS varchar(max)), 20000));
GO
SELECT row_count, used_page_count FROM sys.dm_db_partition_stats
WHERE object_id = (SELECT object_id FROM sys.internal_tables WHERE parent_id = OBJECT_ID('q'));
EXEC sp_spaceused q;
RECEIVE TOP (1) message_body FROM q;
GO
--> 2 | 3
--> q | 2                    | 24 KB | 24 KB | 0 KB | 0 KB
--> 0x01
SELECT RTRIM(counter_name), cntr_value FROM sys.dm_os_performance_counters
WHERE object_name = 'SQLServer:Broker Statistics' AND counter_name LIKE 'SQL % Total%' ORDER BY 1;
SELECT COUNT(DISTINCT object_name) FROM sys.dm_os_performance_counters WHERE object_name LIKE '%Broker%';
--> SQL RECEIVE Total | 1
--> SQL SEND Total | 2
--> 3

BEGIN TRAN;
DECLARE @body varbinary(max);
RECEIVE @body = message_body FROM q;
INSERT t VALUES (1);
EXEC sp_getapplock 'gate', 'Shared', 'Session';
GO
--: on waiter
INSERT t VALUES (1);
--: blocks
--: on operator
SELECT resource_type, resource_subtype, request_mode, request_status, request_owner_type, OBJECT_NAME(p.object_id)
FROM sys.dm_tran_locks LEFT JOIN sys.partitions p ON hobt_id = resource_associated_entity_id
WHERE resource_type <> 'OBJECT' ORDER BY 1, 4;
--> APPLICATION |  | S | GRANT | SESSION | NULL
--> KEY |  | X | GRANT | TRANSACTION | t
--> KEY |  | X | WAIT | TRANSACTION | t
--> METADATA | CONVERSATION_GROUP | X | GRANT | TRANSACTION | NULL
SELECT w.wait_type, w.blocking_session_id, r.wait_resource, t.text, SIGN(DATEDIFF(day, '2000', start_time))
FROM sys.dm_os_waiting_tasks w JOIN sys.dm_exec_requests r ON r.session_id = w.session_id
CROSS APPLY sys.dm_exec_sql_text(r.sql_handle) t;
--> LCK_M_X | 51 | KEY: 1:master.dbo.t | ...INSERT t VALUES (1);... | 1

-- A text shows no password, nor a string that could be part of one.
DECLARE @p sysname = 'hunter2';
IF 1 = 0 PRINT 'CREATE LOGIN x WITH PASSWORD = ' + @p;
SELECT CHARINDEX('hunter', event_info), RIGHT(event_info, 14) FROM sys.dm_exec_input_buffer(@@SPID, 0);
--> 0 | sysname =  ...

-- Others' texts, the node's figures and its log take rights.
CREATE LOGIN clerk WITH PASSWORD = 'a long enough one 1';
GO
DECLARE @theirs varbinary(64) = (SELECT sql_handle FROM sys.dm_exec_requests WHERE blocking_session_id > 0);
EXECUTE AS LOGIN = 'clerk';
SELECT COUNT(*) FROM sys.dm_exec_sql_text(@theirs);
SELECT COUNT(*) FROM sys.dm_exec_input_buffer(51, 0);
SELECT COUNT(*) FROM sys.dm_tran_locks;
SELECT COUNT(*) FROM sys.dm_os_performance_counters;
EXEC sp_readerrorlog;
REVERT;
--> 0
--> 0
--> error 300
--> error 300
--> error 15247
--: cancel waiter
--> cancelled
