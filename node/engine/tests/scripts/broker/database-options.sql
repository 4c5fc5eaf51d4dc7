CREATE DATABASE post;
GO
USE post;
CREATE QUEUE outgoing;
CREATE QUEUE incoming;
CREATE SERVICE writer ON QUEUE outgoing;
CREATE SERVICE reader ON QUEUE incoming ([DEFAULT]);
GO

CREATE DATABASE far;
GO
USE far;
CREATE QUEUE incoming;
CREATE SERVICE abroad ON QUEUE incoming ([DEFAULT]);
USE post;
CREATE CONTRACT special ([DEFAULT] SENT BY ANY);
ALTER DATABASE post SET BROKER_MISMATCH ERROR;
GO

-- A mismatch fails the dialog, with SQL Server's code, and a missing route still only holds it.
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'reader' ON CONTRACT special;
SEND ON CONVERSATION @h;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'abroad' ON CONTRACT special;
SEND ON CONVERSATION @h;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'abroad', 'CURRENT DATABASE';
SEND ON CONVERSATION @h;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'nowhere';
SEND ON CONVERSATION @h;
SELECT CAST(message_body AS xml).value('(//*:Code)[1]', 'int') FROM outgoing ORDER BY queuing_order;
SELECT state FROM sys.conversation_endpoints WHERE conversation_handle = @h;
--> -8408
--> -8425
--> -8490
--> CO

-- NEW_BROKER leaves nothing, not even a dialog that commits after it, and tells nobody.
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'abroad';
SEND ON CONVERSATION @h;
--: on late
USE post;
DECLARE @h uniqueidentifier;
BEGIN TRAN;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'reader';
--: on main
DECLARE @old uniqueidentifier = (SELECT service_broker_guid FROM sys.databases WHERE name = 'post');
ALTER DATABASE post SET NEW_BROKER;
SELECT COUNT(*) FROM sys.databases WHERE service_broker_guid = @old;
--> 0
--: on late
COMMIT;
SELECT COUNT(*) FROM sys.conversation_endpoints;
SELECT COUNT(*) FROM outgoing;
SELECT COUNT(*) FROM sys.transmission_queue;
SELECT state FROM far.sys.conversation_endpoints;
--> 0
--> 0
--> 0
--> CO

-- ERROR_BROKER_CONVERSATIONS fails both ends, and new dialogs work.
ALTER DATABASE far SET NEW_BROKER;
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'abroad';
SEND ON CONVERSATION @h;
ALTER DATABASE post SET DISABLE_BROKER;
ALTER DATABASE post SET ERROR_BROKER_CONVERSATIONS;
RECEIVE CAST(message_body AS xml).value('(//*:Code)[1]', 'int') FROM outgoing;
RECEIVE TOP (1) CAST(message_body AS xml).value('(//*:Code)[1]', 'int') FROM far.dbo.incoming;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'reader';
SEND ON CONVERSATION @h;
SELECT state, COUNT(*) FROM sys.conversation_endpoints GROUP BY state ORDER BY state;
--> -9719
--> -9720
--> CO | 2
--> ER | 1
