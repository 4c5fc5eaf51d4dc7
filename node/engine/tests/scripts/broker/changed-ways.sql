-- A dialog that has been admitted goes straight to its group. That must end when anything that was decided has changed.
CREATE DATABASE post;
GO
USE post;
CREATE QUEUE outgoing;
CREATE QUEUE incoming;
CREATE SERVICE writer ON QUEUE outgoing;
CREATE SERVICE reader ON QUEUE incoming ([DEFAULT]);
CREATE TABLE dialogs (handle uniqueidentifier);
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'reader';
INSERT dialogs VALUES (@h);
GO
CREATE PROCEDURE send_three AS
DECLARE @h uniqueidentifier = (SELECT handle FROM dialogs);
SEND ON CONVERSATION @h; SEND ON CONVERSATION @h; SEND ON CONVERSATION @h;
WAITFOR DELAY '00:00:03';
SELECT COUNT(*) FROM sys.transmission_queue;
GO

EXEC send_three;
ALTER QUEUE incoming WITH STATUS = OFF;
EXEC send_three;
ALTER QUEUE incoming WITH STATUS = ON;
EXEC send_three;
--> 0
--> 3
--> 0

-- Its far end moves to another group.
DECLARE @far uniqueidentifier = (SELECT TOP (1) conversation_handle FROM incoming), @h uniqueidentifier, @g uniqueidentifier = NEWID();
BEGIN DIALOG @h FROM SERVICE reader TO SERVICE 'writer' WITH RELATED_CONVERSATION_GROUP = @g;
MOVE CONVERSATION @far TO @g;
EXEC send_three;
SELECT COUNT(*) FROM incoming WHERE conversation_group_id = @g;
--> 0
--> 12

-- Its route runs out, with no statement to say so, and the next one leads away.
CREATE ROUTE here WITH SERVICE_NAME = 'reader', LIFETIME = 10, ADDRESS = 'LOCAL';
ALTER ROUTE AutoCreatedLocal WITH ADDRESS = 'QUIC://elsewhere';
EXEC send_three;
WAITFOR DELAY '00:00:10';
EXEC send_three;
--> 0
--> 3
