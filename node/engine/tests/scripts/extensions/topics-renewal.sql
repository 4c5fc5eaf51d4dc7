-- A subscription outlasts its dialogs.
CREATE DATABASE school;
GO
USE school;
CREATE QUEUE inbox;
CREATE SERVICE pupil ON QUEUE inbox;
GO
-- Reads as a usual worker does, which ends a dialog at its Error.
CREATE PROCEDURE drain AS
DECLARE @h uniqueidentifier, @type sysname, @body varbinary(max), @seen varchar(200);
WHILE 1 = 1
BEGIN
    WAITFOR (RECEIVE TOP (1) @h = conversation_handle, @type = message_type_name, @body = message_body FROM inbox), TIMEOUT 5000;
    IF @@ROWCOUNT = 0 BREAK;
    IF @type <> 'DEFAULT' END CONVERSATION @h;
    SET @seen = CONCAT_WS(' ', @seen, IIF(@type = 'DEFAULT', CAST(@body AS varchar(9)), IIF(@type LIKE '%/Error', 'error', 'end')));
END
SELECT @seen;
GO
-- It waits for a topic that is not there yet.
CREATE SUBSCRIPTION early ON TOPIC 'bells' TO SERVICE pupil;
GO
SELECT state FROM duologue.subscriptions;
--> STARTING
CREATE TOPIC bells;
--: pass 5000
PUBLISH TO TOPIC bells ('1');
EXEC drain;
--> 1

-- Its reader ends the dialog, in each of the three ways, while more is published.
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM sys.conversation_endpoints WHERE is_initiator = 1 AND state = 'CO');
END CONVERSATION @h;
PUBLISH TO TOPIC bells ('2');
PUBLISH TO TOPIC bells ('3');
EXEC drain;
--> 2 3
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM sys.conversation_endpoints WHERE is_initiator = 1 AND state = 'CO');
END CONVERSATION @h WITH ERROR = 1 DESCRIPTION = 'no';
PUBLISH TO TOPIC bells ('4');
EXEC drain;
--> 4
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM sys.conversation_endpoints WHERE is_initiator = 1 AND state = 'CO');
END CONVERSATION @h WITH CLEANUP;
PUBLISH TO TOPIC bells ('5');
EXEC drain;
--> 5

-- A restart comes between the end of one dialog and the next.
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM sys.conversation_endpoints WHERE is_initiator = 1 AND state = 'CO');
END CONVERSATION @h;
PUBLISH TO TOPIC bells ('6');
--: restart
USE school;
EXEC drain;
SELECT state, lag FROM duologue.subscriptions;
SELECT COUNT(*) FROM sys.conversation_endpoints WHERE state <> 'CD';
--> 6
--> CURRENT | 0
--> 2

-- What was unread when its reader ended the dialog is a dead letter, and does not come again.
PUBLISH TO TOPIC bells ('7');
GO
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM inbox);
END CONVERSATION @h;
PUBLISH TO TOPIC bells ('8');
EXEC drain;
SELECT cause FROM duologue.dead_letters WHERE message_body = CAST('7' AS varbinary);
--> 8
--> ended_unread

-- When the topic is dropped the subscriber is told, after what it has been sent, and then waits for another of that name.
PUBLISH TO TOPIC bells ('9');
GO
DROP TOPIC bells;
EXEC drain;
--> 9 error
CREATE TOPIC bells;
--: pass 5000
PUBLISH TO TOPIC bells ('10');
EXEC drain;
--> 10

-- With the wrong contract it is held like any dialog, or else gets Errors, ever more rarely.
CREATE CONTRACT other ([DEFAULT] SENT BY ANY);
CREATE SUBSCRIPTION astray ON TOPIC 'bells' TO SERVICE pupil ON CONTRACT other;
GO
SELECT transmission_status FROM sys.transmission_queue;
DROP SUBSCRIPTION astray;
SELECT COUNT(*) FROM sys.transmission_queue;
--> ...'other'...
--> 0
ALTER DATABASE school SET BROKER_MISMATCH ERROR;
CREATE SUBSCRIPTION astray ON TOPIC 'bells' TO SERVICE pupil ON CONTRACT other;
--: pass 60000
SELECT IIF(COUNT(*) BETWEEN 1 AND 15, 'few', 'many'), MIN(CAST(message_body AS nvarchar(max))) FROM inbox;
SELECT state FROM duologue.subscriptions WHERE subscription_name = 'astray';
--> few | ...<Code>-8408</Code>...
--> LAPSED
