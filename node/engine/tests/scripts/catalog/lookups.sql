-- A view that seeks by name or id finds what a scan finds.
CREATE DATABASE d;
GO
USE d;
CREATE TABLE Orders (id int CONSTRAINT PK_Orders PRIMARY KEY, name int);
CREATE TABLE ΟΔΟΣ (i int);
CREATE QUEUE q;
CREATE SERVICE Clerk ON QUEUE q ([DEFAULT]);
CREATE SERVICE clerk ON QUEUE q;
CREATE EVENT NOTIFICATION n ON QUEUE q FOR BROKER_QUEUE_DISABLED TO SERVICE 'Clerk', 'current database';
GO
SELECT COUNT(*) FROM sys.tables WHERE name = 'ORDERS  ';
SELECT COUNT(*) FROM sys.tables WHERE name = N'οδοσ';
SELECT COUNT(*) FROM sys.columns WHERE name = 'name';
SELECT COUNT(*) FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = 'orders';
SELECT COUNT(*) FROM sys.objects WHERE name = CONCAT('queue_messages_', OBJECT_ID('q'));
SELECT COUNT(*) FROM sys.services WHERE name = 'Clerk';
SELECT COUNT(*) FROM sys.services WHERE name = 'Clerk' COLLATE Latin1_General_CI_AS;
--> 1
--> 1
--> 1
--> 2
--> 1
--> 1
--> 2
DECLARE @id int = (SELECT object_id FROM sys.event_notifications);
SELECT name FROM sys.event_notifications WHERE object_id = @id;
SELECT name FROM sys.event_notifications WHERE parent_id = OBJECT_ID('q');
--> n
--> n
DECLARE @h uniqueidentifier, @group uniqueidentifier = NEWID();
BEGIN DIALOG @h FROM SERVICE clerk TO SERVICE 'Clerk' WITH RELATED_CONVERSATION_GROUP = @group;
BEGIN DIALOG @h FROM SERVICE clerk TO SERVICE 'Clerk' WITH RELATED_CONVERSATION_GROUP = @group;
SEND ON CONVERSATION @h;
DECLARE @id uniqueidentifier = (SELECT conversation_id FROM sys.conversation_endpoints WHERE conversation_handle = @h);
SELECT is_initiator FROM sys.conversation_endpoints WHERE conversation_id = @id ORDER BY 1;
SELECT COUNT(*) FROM sys.conversation_endpoints WHERE conversation_group_id = @group;
SELECT COUNT(*) FROM sys.conversation_groups WHERE conversation_group_id = @group;
--> 0
--> 1
--> 2
--> 1
