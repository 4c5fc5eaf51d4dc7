CREATE DATABASE post;
GO
USE post;
CREATE QUEUE outgoing;
CREATE QUEUE incoming;
CREATE SERVICE writer ON QUEUE outgoing;
CREATE SERVICE reader ON QUEUE incoming ([DEFAULT]);
GO
CREATE PROCEDURE post @dialogs int AS
DECLARE @h uniqueidentifier;
WHILE @dialogs > 0
BEGIN
    BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'reader';
    SEND ON CONVERSATION @h (@dialogs);
    SET @dialogs -= 1;
END;
GO
CREATE TABLE done (n int, spid int);
GO
CREATE PROCEDURE slow AS
DECLARE @body varbinary(4);
WHILE 1 = 1
BEGIN
    BEGIN TRAN;
    RECEIVE TOP (1) @body = message_body FROM incoming;
    IF @@ROWCOUNT = 0 BEGIN COMMIT; RETURN; END;
    WAITFOR DELAY '00:00:01';
    INSERT done VALUES (CAST(@body AS int), @@SPID);
    COMMIT;
END;
GO
CREATE FUNCTION one() RETURNS int AS BEGIN RETURN 1; END;
GO
ALTER QUEUE incoming WITH ACTIVATION (STATUS = ON);
ALTER QUEUE incoming WITH ACTIVATION (PROCEDURE_NAME = slow);
ALTER QUEUE incoming WITH ACTIVATION (PROCEDURE_NAME = missing, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER);
ALTER QUEUE incoming WITH ACTIVATION (PROCEDURE_NAME = post, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER);
ALTER QUEUE incoming WITH ACTIVATION (PROCEDURE_NAME = one, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER);
--> error 9614
--> error 9613
--> error 2812
--> error 9653
--> error 9620

-- Switching it on with messages waiting starts a reader at once, and another every five seconds.
EXEC post 40;
ALTER QUEUE incoming WITH ACTIVATION (PROCEDURE_NAME = slow, MAX_QUEUE_READERS = 3, EXECUTE AS OWNER);
SELECT max_readers, activation_procedure, execute_as_principal_id, is_activation_enabled
FROM sys.service_queues WHERE name = 'incoming';
--> 3 | [dbo].[slow] | -2 | 1
--: pass 4500
SELECT DB_NAME(database_id), OBJECT_NAME(queue_id), procedure_name FROM sys.dm_broker_activated_tasks;
SELECT state, tasks_waiting FROM sys.dm_broker_queue_monitors;
--> post | incoming | [dbo].[slow]
--> RECEIVES_OCCURRING | 0
--: pass 1000
SELECT COUNT(*) FROM sys.dm_broker_activated_tasks;
--> 2
--: pass 10000
SELECT COUNT(*) FROM sys.dm_broker_activated_tasks;
--> 3

-- It resumes after a restart without a new message, and ends when the work does.
--: restart
--: pass 20000
USE post;
SELECT COUNT(*), COUNT(DISTINCT n) FROM done;
SELECT COUNT(*) FROM sys.dm_broker_activated_tasks;
SELECT state FROM sys.dm_broker_queue_monitors;
--> 40 | 40
--> 0
--> INACTIVE

-- A procedure that is missing for a while is found again by its name.
DROP PROCEDURE slow;
EXEC post 3;
GO
CREATE PROCEDURE slow AS RECEIVE * FROM incoming;
--: pass 1000
SELECT COUNT(*) FROM incoming;
--> 0

-- One that never receives is not started again.
ALTER PROCEDURE slow AS INSERT done VALUES (0, @@SPID);
GO
EXEC post 2;
--: pass 20000
SELECT COUNT(*) FROM done WHERE n = 0;
SELECT state FROM sys.dm_broker_queue_monitors;
ALTER QUEUE incoming WITH ACTIVATION (DROP);
SELECT COUNT(*) FROM sys.dm_broker_queue_monitors;
--> 1
--> NOTIFIED
--> 0
