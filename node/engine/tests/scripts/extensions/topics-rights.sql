-- Who may publish, subscribe, drop and look.
CREATE DATABASE press;
CREATE DATABASE kiosk;
CREATE LOGIN vendor WITH PASSWORD = 'Pass-word';
GO
ALTER AUTHORIZATION ON DATABASE::kiosk TO vendor;
USE press;
CREATE QUEUE inbox;
CREATE SERVICE archive ON QUEUE inbox;
CREATE TOPIC headlines;
CREATE SUBSCRIPTION filed ON TOPIC 'headlines' TO SERVICE archive;
CREATE USER writer WITHOUT LOGIN;
GO
EXECUTE AS USER = 'writer';
SELECT (SELECT COUNT(*) FROM duologue.topics), (SELECT COUNT(*) FROM duologue.subscriptions);
PUBLISH TO TOPIC headlines ('refused');
--> 0 | 0
--> error 229
CREATE TOPIC own;
--> error 262
CREATE SUBSCRIPTION own ON TOPIC 'headlines' TO SERVICE archive;
--> error 15151
REVERT;
GRANT SEND ON TOPIC::headlines TO writer;
EXECUTE AS USER = 'writer';
PUBLISH TO TOPIC headlines ('granted');
SELECT topic_name FROM duologue.topics;
--> headlines
DROP TOPIC headlines;
--> error 15151
DROP SUBSCRIPTION filed;
--> error 15151
REVERT;
DENY SEND ON TOPIC::headlines TO writer;
EXECUTE AS USER = 'writer';
PUBLISH TO TOPIC headlines ('denied');
--> error 229
REVERT;
RECEIVE CAST(message_body AS varchar(9)) FROM inbox;
--> granted

-- An owner needs no grant, and a grant goes with its topic.
CREATE TOPIC column_of_the_day AUTHORIZATION writer;
GRANT SEND ON TOPIC::headlines TO writer;
DROP SUBSCRIPTION filed;
DROP TOPIC headlines;
CREATE TOPIC headlines;
EXECUTE AS USER = 'writer';
PUBLISH TO TOPIC column_of_the_day;
DROP TOPIC column_of_the_day;
PUBLISH TO TOPIC headlines;
--> error 229
REVERT;

-- The owner of another database is admitted as to any service.
--: on vendor
USE kiosk;
EXECUTE AS LOGIN = 'vendor';
CREATE QUEUE stand_q;
CREATE SERVICE stand ON QUEUE stand_q;
CREATE SUBSCRIPTION daily ON TOPIC 'headlines' TO SERVICE stand;
--: on main
PUBLISH TO TOPIC headlines ('secret');
GO
SELECT subscriptions FROM duologue.topics;
SELECT transmission_status FROM kiosk.sys.transmission_queue;
--> 0
--> ...GRANT SEND...
GRANT SEND ON TOPIC::headlines TO public;
--: pass 5000
PUBLISH TO TOPIC headlines ('open');
GO
SELECT CAST(message_body AS varchar(9)) FROM kiosk.dbo.stand_q;
SELECT subscription_name, service_name, is_defined_here FROM duologue.subscriptions;
DENY SEND ON TOPIC::headlines TO public;
--> open
--> daily | stand | 0
--: on vendor
RECEIVE subject FROM stand_q;
SELECT subscription_name, state, is_defined_here FROM duologue.subscriptions;
CREATE SUBSCRIPTION weekly ON TOPIC 'headlines' TO SERVICE stand;
WAITFOR (RECEIVE CAST(message_body AS nvarchar(max)) FROM stand_q);
--> NULL
--> daily | SUBSCRIBED | 1
--> ...<Code>-8494</Code>...
