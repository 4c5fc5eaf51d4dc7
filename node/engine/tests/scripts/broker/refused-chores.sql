-- What the broker sends for itself is not refused at MAX_HELD_MESSAGES.
CREATE DATABASE d;
GO
USE d;
CREATE QUEUE work; CREATE QUEUE events;
CREATE SERVICE worker ON QUEUE work ([DEFAULT]);
CREATE SERVICE watcher ON QUEUE events ([http://schemas.microsoft.com/SQL/Notifications/PostEventNotification]);
CREATE SERVICE [SQL/ServiceBroker/BrokerConfiguration] ON QUEUE events
    ([http://schemas.microsoft.com/SQL/ServiceBroker/BrokerConfigurationNotice]);
CREATE ROUTE own WITH SERVICE_NAME = 'worker', ADDRESS = 'LOCAL';
CREATE ROUTE watching WITH SERVICE_NAME = 'watcher', ADDRESS = 'LOCAL';
CREATE ROUTE asking WITH SERVICE_NAME = 'SQL/ServiceBroker/BrokerConfiguration', ADDRESS = 'LOCAL';
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE worker TO SERVICE 'worker'; SEND ON CONVERSATION @h;
GO
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE worker TO SERVICE 'absent'; SEND ON CONVERSATION @h;
ALTER DATABASE d SET MAX_HELD_MESSAGES 1;
CREATE EVENT NOTIFICATION n ON QUEUE work FOR QUEUE_ACTIVATION TO SERVICE 'watcher', 'current database';
--: pass 1000
--: restart
SELECT DISTINCT RIGHT(message_type_name, 12) FROM d.dbo.events ORDER BY 1;
--> MissingRoute
--> Notification
-- A built-in queue cannot be switched on again, so poison does not switch it off.
USE d;
DECLARE @h uniqueidentifier, @tries int = 0;
BEGIN DIALOG @h FROM SERVICE [http://schemas.microsoft.com/SQL/ServiceBroker/ServiceBroker] TO SERVICE 'absent';
BEGIN CONVERSATION TIMER (@h) TIMEOUT = 1;
WHILE @tries < 7
BEGIN
    BEGIN TRAN;
    WAITFOR (RECEIVE @h = conversation_handle FROM ServiceBrokerQueue), TIMEOUT 2000;
    SET @tries += @@ROWCOUNT;
    ROLLBACK;
END
SELECT is_receive_enabled FROM sys.service_queues WHERE name = 'ServiceBrokerQueue';
--> 1
