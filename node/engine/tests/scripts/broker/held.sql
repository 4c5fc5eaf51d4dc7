CREATE DATABASE near;
CREATE DATABASE far;
GO
USE near;
CREATE MESSAGE TYPE memo VALIDATION = EMPTY;
CREATE CONTRACT memos (memo SENT BY INITIATOR, [DEFAULT] SENT BY ANY);
CREATE QUEUE outgoing;
CREATE SERVICE writer ON QUEUE outgoing;
GO
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'reader' ON CONTRACT memos;
SEND ON CONVERSATION @h MESSAGE TYPE memo;
SEND ON CONVERSATION @h ('behind');
SELECT GET_TRANSMISSION_STATUS(@h), GET_TRANSMISSION_STATUS(NEWID());
--> ...service 'reader'... |

-- The status follows as each cause is mended, and no target endpoint exists meanwhile.
USE far;
CREATE QUEUE incoming WITH STATUS = OFF;
CREATE SERVICE Reader ON QUEUE incoming;
GO
SELECT DISTINCT transmission_status FROM near.sys.transmission_queue;
--> ...'Reader' is there...
CREATE SERVICE reader ON QUEUE incoming;
GO
SELECT DISTINCT transmission_status FROM near.sys.transmission_queue;
--> ...no contract 'memos'...
CREATE CONTRACT memos ([DEFAULT] SENT BY ANY);
GO
SELECT DISTINCT transmission_status FROM near.sys.transmission_queue;
--> ...'reader' does not list the contract 'memos'...
ALTER SERVICE reader (ADD CONTRACT memos);
GO
SELECT DISTINCT transmission_status FROM near.sys.transmission_queue;
--> ...no message type 'memo'...
CREATE MESSAGE TYPE memo;
GO
SELECT DISTINCT transmission_status FROM near.sys.transmission_queue;
--> ...does not include the message type 'memo'...
ALTER SERVICE reader (DROP CONTRACT memos);
DROP CONTRACT memos;
CREATE CONTRACT memos (memo SENT BY ANY, [DEFAULT] SENT BY ANY);
ALTER SERVICE reader (ADD CONTRACT memos);
GO
SELECT DISTINCT transmission_status FROM near.sys.transmission_queue;
--> ...'memo' has the validation EMPTY here, but NONE...
ALTER MESSAGE TYPE memo VALIDATION = EMPTY;
--: restart
--: pass 1
SELECT DISTINCT transmission_status FROM near.sys.transmission_queue;
--> ...queue 'incoming' is switched off...
ALTER DATABASE far SET DISABLE_BROKER;
ALTER QUEUE far.dbo.incoming WITH STATUS = ON;
GO
SELECT DISTINCT transmission_status FROM near.sys.transmission_queue;
SELECT COUNT(*) FROM far.sys.conversation_endpoints;
--> ...database 'far' is disabled...
--> 0
ALTER DATABASE far SET ENABLE_BROKER;
GO
RECEIVE message_sequence_number, message_type_name FROM far.dbo.incoming;
SELECT COUNT(*) FROM near.sys.transmission_queue;
SELECT d.name FROM near.sys.conversation_endpoints e JOIN sys.databases d ON d.service_broker_guid = e.far_broker_instance;
--> 0 | memo
--> 1 | DEFAULT
--> 0
--> far

-- A peer that does not answer is named, and an Error voids what was waiting for it.
USE near;
CREATE ROUTE away WITH SERVICE_NAME = 'abroad', ADDRESS = 'tcp://peer.example:4100/';
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'abroad';
SEND ON CONVERSATION @h ('stuck');
GO
SELECT transmission_status FROM sys.transmission_queue;
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM sys.transmission_queue);
END CONVERSATION @h WITH ERROR = 1 DESCRIPTION = 'given up';
SELECT message_sequence_number, is_conversation_error FROM sys.transmission_queue;
SELECT state FROM sys.conversation_endpoints WHERE conversation_handle = @h;
--> ...peer.example:4100...
--> 1 | 1
--> DO
