-- NEW_BROKER, MOVE CONVERSATION, idle timeouts and DENY, with a subscription.
CREATE DATABASE Press;
CREATE DATABASE Reader;
GO
USE Press;
CREATE TOPIC News;
USE Reader;
CREATE QUEUE Inbox;
CREATE SERVICE Desk ON QUEUE Inbox;
ALTER SERVICE Desk WITH IDLE_TIMEOUT = 1;
CREATE SUBSCRIPTION Daily ON TOPIC 'News' TO SERVICE Desk;
--: pass 5000
SELECT state FROM sys.conversation_endpoints;
--> CO
DECLARE @h uniqueidentifier, @g uniqueidentifier;
SELECT @h = conversation_handle, @g = conversation_group_id FROM sys.conversation_endpoints;
BEGIN TRY MOVE CONVERSATION @h TO @g END TRY BEGIN CATCH SELECT ERROR_NUMBER() END CATCH;
--> 49052
ALTER DATABASE Press SET NEW_BROKER;
--: pass 2000
USE Press;
PUBLISH TO TOPIC News ('after');
USE Reader;
--: pass 1000
SELECT SUM(IIF(message_type_name LIKE '%/Error', 1, 0)), SUM(IIF(message_body = CAST('after' AS varbinary(5)), 1, 0)) FROM Inbox;
--> 1 | 1
USE Press;
CREATE QUEUE Own;
CREATE SERVICE Own ON QUEUE Own;
CREATE USER Clerk WITHOUT LOGIN;
GRANT ALTER ON SERVICE::Own TO Clerk;
GRANT RECEIVE ON Own TO Clerk;
EXECUTE AS USER = 'Clerk';
CREATE SUBSCRIPTION Allowed ON TOPIC 'News' TO SERVICE Own;
REVERT;
DENY SEND ON TOPIC::News TO Clerk;
EXECUTE AS USER = 'Clerk';
BEGIN TRY CREATE SUBSCRIPTION Barred ON TOPIC 'News' TO SERVICE Own END TRY BEGIN CATCH SELECT ERROR_NUMBER() END CATCH;
REVERT;
--> 229
