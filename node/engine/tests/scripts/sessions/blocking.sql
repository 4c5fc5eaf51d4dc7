CREATE DATABASE shop;
GO
USE shop;
CREATE TABLE t (id int PRIMARY KEY, n int);
INSERT t VALUES (1, 0);
CREATE QUEUE q;
CREATE SERVICE s ON QUEUE q ([DEFAULT]);
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE s TO SERVICE 's';
GO
CREATE VIEW others AS
SELECT session_id, status, blocking_session_id, wait_type, open_transaction_count
FROM sys.dm_exec_requests WHERE session_id <> @@SPID;
GO
SELECT session_id, status, login_name, DB_NAME(database_id), is_user_process FROM sys.dm_exec_sessions;
SELECT status, blocking_session_id, wait_type FROM sys.dm_exec_requests WHERE session_id = @@SPID;
--> 51 | running | sa | shop | 1
--> running | 0 | NULL

-- One idle session holds a row, a conversation group and an application lock, and another waits for each.
--: on holder
USE shop;
GO
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM sys.conversation_endpoints WHERE is_initiator = 1);
EXEC sp_getapplock 'job', 'Exclusive', 'Session';
BEGIN TRAN;
UPDATE t SET n = 100;
SEND ON CONVERSATION @h;
--: on row
USE shop;
GO
BEGIN TRAN;
UPDATE t SET n += 1;
COMMIT;
--: blocks
--: on group
USE shop;
GO
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM sys.conversation_endpoints WHERE is_initiator = 1);
SEND ON CONVERSATION @h;
--: blocks
--: on name
USE shop;
GO
EXEC sp_getapplock 'job', 'Shared', 'Session';
--: blocks
--: on reader
USE shop;
GO
DECLARE @body varbinary(max);
WAITFOR (RECEIVE @body = message_body FROM q);
--: blocks
--: on sleeper
USE shop;
GO
WAITFOR DELAY '01:00';
--: blocks
--: pass 2000
--: on main
SELECT * FROM others ORDER BY session_id;
SELECT status, open_transaction_count FROM sys.dm_exec_sessions WHERE session_id = 52;
SELECT COUNT(*) FROM sys.dm_exec_requests WHERE wait_time >= 2000;
SELECT spid FROM master..sysprocesses WHERE blocked = 52 AND status = 'suspended' AND dbid = DB_ID() ORDER BY spid;
--> 53 | suspended | 52 | ...LCK_M_... | 1
--> 54 | suspended | 52 | LCK_M_X | 0
--> 55 | suspended | 52 | LCK_M_S | 0
--> 56 | suspended | 0 | BROKER_RECEIVE_WAITFOR | 0
--> 57 | suspended | 0 | WAITFOR | 0
--> sleeping | 1
--> 3
--> 53
--> 54
--> 55

KILL 51;
KILL 999;
KILL 0;
BEGIN TRAN;
KILL 52;
ROLLBACK;
--> error 6104
--> error 6106
--> error 6101
--> error 6115
KILL 52 WITH STATUSONLY;
--> error 40517

-- Ending the holder rolls it back, and frees them all.
KILL 52;
SELECT COUNT(*) FROM sys.dm_exec_sessions WHERE session_id = 52;
--> 0
--: resume row
--: resume group
--: resume name
--: resume reader
--: cancel sleeper
--> cancelled
SELECT n FROM t;
SELECT COUNT(*) FROM others;
--> 1
--> 0

-- An activated procedure is a session too, and its message goes back to the queue.
CREATE PROCEDURE stuck AS
DECLARE @body varbinary(max);
BEGIN TRAN;
RECEIVE @body = message_body FROM q;
WAITFOR DELAY '01:00';
COMMIT;
GO
ALTER QUEUE q WITH ACTIVATION (STATUS = ON, PROCEDURE_NAME = stuck, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER);
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM sys.conversation_endpoints WHERE is_initiator = 1);
SEND ON CONVERSATION @h;
GO
ALTER QUEUE q WITH ACTIVATION (STATUS = OFF);
SELECT is_user_process, open_transaction_count
FROM sys.dm_exec_sessions JOIN sys.dm_broker_activated_tasks ON spid = session_id;
DECLARE @kill varchar(20) = (SELECT CONCAT('KILL ', spid) FROM sys.dm_broker_activated_tasks);
EXEC (@kill);
SELECT COUNT(*) FROM sys.dm_broker_activated_tasks;
--> 0 | 1
--> 0
DECLARE @body varbinary(max);
WAITFOR (RECEIVE @body = message_body FROM q), TIMEOUT 1000;
SELECT @@ROWCOUNT;
--> 1
