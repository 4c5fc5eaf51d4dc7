-- Diagnose finds nothing in a sound topic, and names a subscriber that holds one back or has lost its dialog.
CREATE DATABASE choir;
GO
USE choir;
CREATE QUEUE alto_q;
CREATE SERVICE alto ON QUEUE alto_q;
CREATE TOPIC songs;
CREATE SUBSCRIPTION parts ON TOPIC 'songs' TO SERVICE alto;
CREATE TABLE findings (level varchar(9), node sysname, db sysname NULL, problem nvarchar(max), fix nvarchar(max));
GO
CREATE PROCEDURE look @pattern nvarchar(99) = '%' AS
DELETE findings;
INSERT findings EXEC duologue.diagnose;
SELECT DISTINCT level, fix FROM findings WHERE problem LIKE @pattern AND level <> 'INFO' ORDER BY level;
GO
EXEC look;
GO
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM duologue.subscriptions);
INSERT findings EXEC duologue.diagnose @conversation_handle = @h;
INSERT findings EXEC duologue.diagnose @from_service = 'alto', @to_service = 'songs';
SELECT problem FROM findings WHERE level <> 'INFO';
GO
ALTER QUEUE alto_q WITH STATUS = OFF;
PUBLISH TO TOPIC songs ('one');
PUBLISH TO TOPIC songs ('two');
--: pass 11000
EXEC look '%topic ''songs''%2 messages%''parts''%';
EXEC look '%alto_q%';
--> WARNING | NULL
--> ERROR | ...STATUS = ON...
ALTER QUEUE alto_q WITH STATUS = ON;
WAITFOR (RECEIVE CAST(message_body AS varchar(9)) FROM alto_q);
--> one
--> two
--: pass 3000
EXEC look;
GO
ALTER DATABASE choir SET BROKER_MISMATCH ERROR;
CREATE CONTRACT other ([DEFAULT] SENT BY ANY);
CREATE SUBSCRIPTION astray ON TOPIC 'songs' TO SERVICE alto ON CONTRACT other;
--: pass 60000
EXEC look '%subscription ''astray''%';
--> WARNING | NULL
