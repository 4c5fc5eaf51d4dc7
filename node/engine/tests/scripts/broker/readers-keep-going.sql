-- A reader that could not start is tried again.
CREATE DATABASE d;
GO
USE d;
CREATE USER u WITHOUT LOGIN;
CREATE QUEUE q;
CREATE SERVICE s ON QUEUE q ([DEFAULT]);
GO
CREATE PROCEDURE take_one AS
DECLARE @h uniqueidentifier;
BEGIN TRAN;
RECEIVE TOP (1) @h = conversation_handle FROM q;
IF @@ROWCOUNT > 0 WAITFOR DELAY '00:00:01';
COMMIT;
GO
DECLARE @i int = 0, @h uniqueidentifier;
WHILE @i < 100 BEGIN BEGIN DIALOG @h FROM SERVICE s TO SERVICE 's'; SEND ON CONVERSATION @h; SET @i += 1 END;
ALTER QUEUE q WITH ACTIVATION (STATUS = ON, PROCEDURE_NAME = take_one, MAX_QUEUE_READERS = 3, EXECUTE AS 'u');
--: pass 2000
SELECT COUNT(*) FROM q;
GRANT EXECUTE ON take_one TO u;
--> 100
-- Readers are added under a backlog, though each returns after one message.
WAITFOR DELAY '00:00:20.500';
SELECT COUNT(*) FROM sys.dm_broker_activated_tasks;
--> 3
ALTER QUEUE q WITH ACTIVATION (DROP);
WAITFOR DELAY '00:00:02';
-- A RECEIVE by handle waits for the group that its conversation has moved to, and not for the one that it has left.
SELECT TOP (2) ROW_NUMBER() OVER (ORDER BY queuing_order) AS n, conversation_handle AS h, conversation_group_id AS g
INTO pair FROM q ORDER BY queuing_order;
DECLARE @h uniqueidentifier = (SELECT h FROM pair WHERE n = 1), @g uniqueidentifier = (SELECT g FROM pair WHERE n = 2);
BEGIN TRAN;
MOVE CONVERSATION @h TO @g;
--: on squatter
USE d;
DECLARE @h uniqueidentifier, @left uniqueidentifier = (SELECT g FROM pair WHERE n = 1);
BEGIN TRAN;
BEGIN DIALOG @h FROM SERVICE s TO SERVICE 's' WITH RELATED_CONVERSATION_GROUP = @left;
--: blocks
--: on reader
USE d;
DECLARE @h uniqueidentifier = (SELECT h FROM pair WHERE n = 1);
WAITFOR (RECEIVE message_sequence_number FROM q WHERE conversation_handle = @h);
--: blocks
--: on main
COMMIT;
--: resume squatter
--: resume reader
--> 0
