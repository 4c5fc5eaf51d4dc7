DECLARE @r int;
EXEC @r = sp_getapplock 'job', 'Exclusive';
SELECT @r;
EXEC @r = sp_releaseapplock 'job', 'Session';
SELECT @r;
--> ...transaction...
--> -999
--> error 1223
--> -999

-- A lock is released as often as it was taken, and keeps its strongest mode until then.
BEGIN TRAN;
EXEC sp_getapplock 'job', 'Shared';
EXEC sp_getapplock @LockMode = 'Update', @Resource = 'job';
EXEC sp_releaseapplock 'job';
SELECT APPLOCK_MODE('public', 'job', 'Transaction'), APPLOCK_MODE('public', 'job', 'Session');
--> Update | NoLock

--: on other
DECLARE @r int;
SELECT APPLOCK_TEST('public', 'job', 'Shared', 'Session'), APPLOCK_TEST('public', 'job', 'Update', 'Session'),
       APPLOCK_TEST('public', 'JOB', 'Exclusive', 'Session'), APPLOCK_TEST('dbo', 'job', 'Exclusive', 'Session');
EXEC @r = sp_getapplock 'job', 'Exclusive', 'Session', 250;
SELECT @r;
--> 1 | 0 | 1 | 1
--> -1

DECLARE @r int;
EXEC @r = sp_getapplock 'job', 'Exclusive', 'Session';
SELECT @r;
--: blocks
--: on main
COMMIT;
--: resume other
--> 1

-- The session's lock outlasts its transactions, and does not block them.
--: on other
DECLARE @r int;
BEGIN TRAN;
EXEC @r = sp_getapplock 'job', 'Exclusive', @LockTimeout = 0;
ROLLBACK;
SELECT @r, APPLOCK_MODE('public', 'job', 'Session');
--> 0 | Exclusive

-- A cycle through a session's lock and a conversation group has a victim, which keeps its transaction.
--: on main
CREATE QUEUE q;
CREATE SERVICE s ON QUEUE q ([DEFAULT]);
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE s TO SERVICE 's';
GO
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM sys.conversation_endpoints WHERE is_initiator = 1);
BEGIN TRAN;
SEND ON CONVERSATION @h;
--: on other
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM sys.conversation_endpoints WHERE is_initiator = 1);
SEND ON CONVERSATION @h;
--: blocks
--: on main
DECLARE @r int;
EXEC @r = sp_getapplock 'job', 'Shared';
SELECT @r, @@TRANCOUNT;
ROLLBACK;
--> -3 | 1
--: resume other

--: on main
EXEC sp_getapplock 'job', 'Shared', 'Session';
--: blocks
--: drop other
--: resume main

--: on main
EXEC sp_getapplock 'job', 'IntentShared', 'Session';
--> error 40517
