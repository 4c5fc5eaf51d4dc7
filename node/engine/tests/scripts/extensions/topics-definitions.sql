-- Contracts, mistakes, and what may be dropped when.
CREATE DATABASE lab;
GO
USE lab;
CREATE MESSAGE TYPE result VALIDATION = WELL_FORMED_JSON;
CREATE MESSAGE TYPE stray;
CREATE CONTRACT results (result SENT BY ANY);
CREATE QUEUE inbox;
CREATE SERVICE clinic ON QUEUE inbox;
CREATE TOPIC assays ON CONTRACT results;
CREATE SUBSCRIPTION all_assays ON TOPIC 'assays' TO SERVICE clinic ON CONTRACT results;
GO
-- A PUBLISH that fails leaves the rest of its transaction as it is.
BEGIN TRAN;
PUBLISH TO TOPIC assays MESSAGE TYPE result ('{"iron": 1}');
PUBLISH TO TOPIC assays MESSAGE TYPE result ('{"iron"');
PUBLISH TO TOPIC assays MESSAGE TYPE stray;
PUBLISH TO TOPIC assays;
PUBLISH TO TOPIC assays MESSAGE TYPE result (NULL);
PUBLISH TO TOPIC assays MESSAGE TYPE result ('{"iron": 2}');
COMMIT;
--> error 49054
--> error 8431
--> error 8431
--> error 8433
RECEIVE service_contract_name, message_type_name, JSON_VALUE(message_body, '$.iron') FROM inbox;
--> results | result | 1
--> results | result | 2

ALTER CONTRACT results ADD (stray SENT BY TARGET);
PUBLISH TO TOPIC assays MESSAGE TYPE stray;
GO
RECEIVE message_type_name FROM inbox;
--> stray

PUBLISH TO TOPIC assays SUBJECT '' MESSAGE TYPE stray;
PUBLISH TO TOPIC assays SUBJECT 'a..b' MESSAGE TYPE stray;
PUBLISH TO TOPIC assays SUBJECT 'a.*' MESSAGE TYPE stray;
PUBLISH TO TOPIC assays SUBJECT '>' MESSAGE TYPE stray;
PUBLISH TO TOPIC assays SUBJECT REPLICATE('x', 257) MESSAGE TYPE stray;
CREATE SUBSCRIPTION bad ON TOPIC 'assays' TO SERVICE clinic ON CONTRACT results WITH SUBJECT = '>.a';
CREATE SUBSCRIPTION bad ON TOPIC 'assays' TO SERVICE clinic ON CONTRACT results WITH SUBJECT = 'a*';
CREATE SUBSCRIPTION bad ON TOPIC 'assays' TO SERVICE clinic ON CONTRACT results WITH SUBJECT = 'a.';
--> error 49053
--> error 49053
--> error 49053
--> error 49053
--> error 49053
--> error 49053
--> error 49053
--> error 49053

-- Topics and services share their names, but neither stands in for the other.
PUBLISH TO TOPIC nowhere;
--> error 208
PUBLISH TO TOPIC clinic;
--> error 208
PUBLISH TO TOPIC assays MESSAGE TYPE unheard_of;
--> error 208
CREATE TOPIC clinic;
--> error 2714
CREATE SERVICE assays ON QUEUE inbox;
--> error 2714
CREATE SUBSCRIPTION all_assays ON TOPIC 'assays' TO SERVICE clinic;
--> error 2714
CREATE TOPIC other ON CONTRACT unheard_of;
--> error 15151
DROP TOPIC clinic;
--> error 15151
DROP SUBSCRIPTION nowhere;
--> error 15151
DROP SERVICE assays;
--> error 49052
ALTER SERVICE assays ON QUEUE inbox;
--> error 49052
CREATE SUBSCRIPTION bad ON TOPIC 'assays' TO SERVICE assays ON CONTRACT results;
--> error 49052
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE assays TO SERVICE 'clinic';
--> error 49052
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM sys.conversation_endpoints WHERE is_initiator = 1);
SEND ON CONVERSATION @h MESSAGE TYPE result ('1');
--> error 49052

-- An ordinary dialog with a topic fails, and its message is neither published nor lost.
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE clinic TO SERVICE 'assays' ON CONTRACT results;
SEND ON CONVERSATION @h MESSAGE TYPE result ('3');
WAITFOR (RECEIVE CAST(message_body AS nvarchar(max)) FROM inbox WHERE conversation_handle = @h);
END CONVERSATION @h;
SELECT published_messages, subscriptions FROM duologue.topics;
SELECT CAST(message_body AS varchar(9)) FROM duologue.dead_letters;
--> ...<Code>-49052</Code>...
--> 3 | 1
--> 3

-- A subscription needs its service and its contract, and a topic its contract.
DROP SERVICE clinic;
--> error 3716
DROP CONTRACT results;
--> error 3716
BEGIN TRAN;
DROP SUBSCRIPTION all_assays;
DROP TOPIC assays;
ROLLBACK;
PUBLISH TO TOPIC assays MESSAGE TYPE stray;
GO
RECEIVE message_type_name FROM inbox;
DROP SUBSCRIPTION all_assays;
PUBLISH TO TOPIC assays MESSAGE TYPE stray;
--> stray
SELECT COUNT(*) FROM inbox;
SELECT COUNT(*) FROM duologue.subscriptions;
SELECT COUNT(*) FROM sys.conversation_endpoints WHERE state <> 'CD';
DROP SERVICE clinic;
DROP CONTRACT results;
--> 0
--> 0
--> 0
--> error 3716

-- DROP TOPIC waits for an open publisher.
--: on publisher
USE lab;
BEGIN TRAN;
PUBLISH TO TOPIC assays MESSAGE TYPE stray;
--: on main
DROP TOPIC assays;
DROP CONTRACT results;
SELECT COUNT(*) FROM duologue.topics;
--: blocks
--: on publisher
COMMIT;
--: resume main
--> 0
