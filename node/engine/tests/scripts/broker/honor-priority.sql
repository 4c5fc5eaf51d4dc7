CREATE DATABASE post;
GO
USE post;
CREATE QUEUE outgoing;
CREATE QUEUE incoming;
CREATE SERVICE routine ON QUEUE outgoing;
CREATE SERVICE urgent ON QUEUE outgoing;
CREATE SERVICE reader ON QUEUE incoming ([DEFAULT]);
CREATE BROKER PRIORITY hurry FOR CONVERSATION SET (LOCAL_SERVICE_NAME = urgent, PRIORITY_LEVEL = 9);
GO
-- The receiving ends all have the default level, so they are read in the order of arrival.
CREATE PROCEDURE race AS
DECLARE @h uniqueidentifier;
ALTER DATABASE post SET DISABLE_BROKER;
BEGIN DIALOG @h FROM SERVICE routine TO SERVICE 'reader';
SEND ON CONVERSATION @h ('routine');
BEGIN DIALOG @h FROM SERVICE urgent TO SERVICE 'reader';
SEND ON CONVERSATION @h ('urgent');
ALTER DATABASE post SET ENABLE_BROKER;
WAITFOR (RECEIVE CAST(message_body AS varchar(9)) FROM incoming);
WAITFOR (RECEIVE CAST(message_body AS varchar(9)) FROM incoming);
GO
EXEC race;
--> routine
--> urgent
ALTER DATABASE post SET HONOR_BROKER_PRIORITY ON;
EXEC race;
--> urgent
--> routine
