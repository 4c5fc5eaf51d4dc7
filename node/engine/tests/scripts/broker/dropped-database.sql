CREATE DATABASE near;
CREATE DATABASE far;
GO
USE far;
CREATE QUEUE incoming;
CREATE SERVICE reader ON QUEUE incoming ([DEFAULT]);
USE near;
CREATE QUEUE outgoing;
CREATE SERVICE writer ON QUEUE outgoing;
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'reader';
SEND ON CONVERSATION @h ('delivered');
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'later';
SEND ON CONVERSATION @h ('held');
END CONVERSATION @h;
GO

-- The far side gets its Error even if it can take it only after a restart.
USE far;
ALTER QUEUE incoming WITH STATUS = OFF;
DROP DATABASE near;
SELECT COUNT(*) FROM sys.databases WHERE name = 'near';
--> 0
--: restart
USE far;
CREATE SERVICE later ON QUEUE incoming ([DEFAULT]);
ALTER QUEUE incoming WITH STATUS = ON;
GO
--: pass 3000
SELECT state FROM sys.conversation_endpoints;
RECEIVE TOP (1) CAST(message_body AS nvarchar(max)) FROM incoming;
SELECT CAST(message_body AS varchar(9)) FROM incoming;
--> ER
--> ...<Code>-8470</Code>...
--> delivered
