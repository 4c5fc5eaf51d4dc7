-- Each kind of broker object is made or dropped only if that is needed.
CREATE DATABASE shop;
GO
USE shop;
CREATE USER far WITHOUT LOGIN;
GO
CREATE PROCEDURE make AS
CREATE XML SCHEMA COLLECTION IF NOT EXISTS x AS '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="a"/></schema>';
CREATE MESSAGE TYPE IF NOT EXISTS x VALIDATION = EMPTY;
CREATE CONTRACT IF NOT EXISTS x (x SENT BY ANY);
CREATE QUEUE IF NOT EXISTS x;
CREATE SERVICE IF NOT EXISTS x ON QUEUE x (x);
CREATE BROKER PRIORITY IF NOT EXISTS x FOR CONVERSATION SET (PRIORITY_LEVEL = 7);
CREATE ROUTE IF NOT EXISTS x WITH ADDRESS = 'LOCAL';
CREATE REMOTE SERVICE BINDING IF NOT EXISTS x TO SERVICE 'far' WITH USER = far;
CREATE EVENT NOTIFICATION IF NOT EXISTS x ON QUEUE x FOR QUEUE_ACTIVATION TO SERVICE 'x', 'current database';
CREATE EVENT NOTIFICATION IF NOT EXISTS y ON DATABASE FOR CREATE_VIEW TO SERVICE 'x', 'current database';
CREATE EVENT NOTIFICATION IF NOT EXISTS z ON SERVER FOR CREATE_LOGIN TO SERVICE 'x', 'current database';
CREATE TOPIC IF NOT EXISTS t;
CREATE SUBSCRIPTION IF NOT EXISTS x ON TOPIC 't' TO SERVICE x;
CREATE ENDPOINT IF NOT EXISTS x AS TCP (LISTENER_PORT = 4040) FOR SERVICE_BROKER;
GO
CREATE PROCEDURE unmake AS
DROP ENDPOINT IF EXISTS x;
DROP SUBSCRIPTION IF EXISTS x;
DROP TOPIC IF EXISTS t;
DROP EVENT NOTIFICATION IF EXISTS z ON SERVER;
DROP EVENT NOTIFICATION IF EXISTS missing, y ON DATABASE;
DROP EVENT NOTIFICATION IF EXISTS x ON QUEUE x;
DROP REMOTE SERVICE BINDING IF EXISTS x;
DROP ROUTE IF EXISTS x;
DROP BROKER PRIORITY IF EXISTS x;
DROP SERVICE IF EXISTS x;
DROP QUEUE IF EXISTS x;
DROP CONTRACT IF EXISTS x;
DROP MESSAGE TYPE IF EXISTS x;
DROP XML SCHEMA COLLECTION IF EXISTS x;
GO
CREATE PROCEDURE tally AS
SELECT COUNT(*) FROM (
    SELECT name FROM sys.xml_schema_collections UNION ALL SELECT name FROM sys.service_message_types
    UNION ALL SELECT name FROM sys.service_contracts UNION ALL SELECT name FROM sys.service_queues
    UNION ALL SELECT name FROM sys.services UNION ALL SELECT name FROM sys.conversation_priorities
    UNION ALL SELECT name FROM sys.routes UNION ALL SELECT name FROM sys.remote_service_bindings
    UNION ALL SELECT name FROM sys.event_notifications UNION ALL SELECT name FROM sys.server_event_notifications
    UNION ALL SELECT subscription_name FROM duologue.subscriptions
    UNION ALL SELECT name FROM sys.service_broker_endpoints) AS objects (name)
WHERE name IN ('x', 'y', 'z', 't');
GO
EXEC unmake;
EXEC make;
EXEC tally;
EXEC make;
EXEC tally;
--> 14
--> 14

-- What exists is left as it is, and other errors are still raised.
CREATE MESSAGE TYPE IF NOT EXISTS x VALIDATION = NONE;
CREATE QUEUE IF NOT EXISTS dbo.X WITH STATUS = OFF;
SELECT validation_desc FROM sys.service_message_types WHERE name = 'x';
SELECT is_receive_enabled FROM sys.service_queues WHERE name = 'x';
--> EMPTY
--> 1
DROP QUEUE IF EXISTS x;
--> error 3716
CREATE SERVICE IF NOT EXISTS other ON QUEUE missing;
--> error 15151

-- An object of another kind is in the way, and is not dropped.
CREATE QUEUE IF NOT EXISTS make;
--> error 2714
CREATE TOPIC IF NOT EXISTS x;
--> error 2714
CREATE SERVICE IF NOT EXISTS t ON QUEUE x;
--> error 2714
DROP SERVICE IF EXISTS t;
--> error 49052
EXEC unmake;
EXEC tally;
EXEC unmake;
DROP QUEUE IF EXISTS no_schema.x;
--> 0

-- Of two that race, the second waits and then finds nothing to do, unless the first rolls back.
BEGIN TRAN;
CREATE QUEUE IF NOT EXISTS raced;
--: on second
USE shop;
CREATE QUEUE IF NOT EXISTS raced;
--: blocks
--: on main
COMMIT;
--: resume second
BEGIN TRAN;
DROP QUEUE IF EXISTS raced;
--: on second
DROP QUEUE IF EXISTS raced;
--: blocks
--: on main
COMMIT;
--: resume second
BEGIN TRAN;
CREATE TOPIC IF NOT EXISTS raced;
--: on second
CREATE TOPIC IF NOT EXISTS raced WITH RETENTION = 9;
SELECT retention_seconds FROM duologue.topics;
--: blocks
--: on main
ROLLBACK;
--: resume second
--> 9
