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
CREATE QUEUE events;
CREATE SERVICE watcher ON QUEUE events ([http://schemas.microsoft.com/SQL/Notifications/PostEventNotification]);
CREATE EVENT NOTIFICATION wake ON QUEUE incoming FOR QUEUE_ACTIVATION TO SERVICE 'watcher', 'current database';
EXEC post 1;
GO

-- An application's dialog in a notification's group carries no events, and is not ended with the notification.
DECLARE @h uniqueidentifier, @group uniqueidentifier, @n int;
SELECT @h = conversation_handle, @group = conversation_group_id FROM sys.conversation_endpoints WHERE is_system = 1;
END CONVERSATION @h WITH CLEANUP;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'bystander' WITH RELATED_CONVERSATION_GROUP = @group;
RECEIVE @n = 1 FROM incoming;
EXEC post 1;
GO
DROP EVENT NOTIFICATION wake ON QUEUE incoming;
SELECT state FROM sys.conversation_endpoints WHERE far_service = 'bystander';
--> SO
