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

-- Both options enable the broker, but what it was holding is not delivered.
ALTER DATABASE post SET DISABLE_BROKER;
EXEC post 20;
ALTER DATABASE post SET NEW_BROKER;
--: pass 5000
SELECT COUNT(*) FROM incoming;
SELECT COUNT(*) FROM sys.conversation_endpoints;
SELECT COUNT(*) FROM sys.transmission_queue;
--> 0
--> 0
--> 0

ALTER DATABASE post SET DISABLE_BROKER;
EXEC post 20;
ALTER DATABASE post SET ERROR_BROKER_CONVERSATIONS;
--: pass 5000
SELECT COUNT(*) FROM incoming;
SELECT state, COUNT(*) FROM sys.conversation_endpoints GROUP BY state;
SELECT COUNT(*) FROM sys.transmission_queue WHERE message_type_name = 'DEFAULT';
--> 0
--> ER | 20
--> 0

-- A connection that sits in a transaction delays only the end of the dialogs that it holds.
EXEC post 5;
--: on idle
USE post;
BEGIN TRAN;
RECEIVE message_sequence_number FROM incoming;
--> 0
--: on main
ALTER DATABASE post SET NEW_BROKER WITH NO_WAIT;
SELECT COUNT(*) FROM sys.conversation_endpoints;
--> 1
--: on idle
ROLLBACK;
--: on main
SELECT COUNT(*) FROM sys.conversation_endpoints;
SELECT COUNT(*) FROM incoming;
--> 0
--> 0
