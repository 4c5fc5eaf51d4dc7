CREATE DATABASE near;
CREATE DATABASE far;
GO
USE far;
CREATE QUEUE incoming;
CREATE SERVICE reader ON QUEUE incoming ([DEFAULT]);
CREATE QUEUE questions;
CREATE SERVICE [SQL/ServiceBroker/BrokerConfiguration] ON QUEUE questions
    ([http://schemas.microsoft.com/SQL/ServiceBroker/BrokerConfigurationNotice]);
USE near;
CREATE QUEUE outgoing;
CREATE SERVICE writer ON QUEUE outgoing;
DROP ROUTE AutoCreatedLocal;
CREATE ROUTE advice WITH SERVICE_NAME = 'SQL/ServiceBroker/BrokerConfiguration', ADDRESS = 'LOCAL';
GO
CREATE PROCEDURE post @to sysname AS
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE @to;
SEND ON CONVERSATION @h;
GO
CREATE PROCEDURE answer @is_error bit = 0 AS
DECLARE @h uniqueidentifier, @body xml;
RECEIVE TOP (1) @h = conversation_handle, @body = message_body FROM far.dbo.questions;
SELECT @body.value('(/*:MissingRoute/*:SERVICE_NAME)[1]', 'nvarchar(256)');
EXEC far.sys.sp_executesql N'IF @e = 1 END CONVERSATION @h WITH ERROR = 1 DESCRIPTION = ''unknown'' ELSE END CONVERSATION @h',
    N'@h uniqueidentifier, @e bit', @h, @is_error;
GO

-- One question is open for a service, however many dialogs wait, however long, and over a restart.
EXEC post 'reader';
EXEC post 'reader';
--: pass 60000
--: restart
--: pass 60000
USE near;
SELECT message_type_name, CAST(message_body AS nvarchar(max)) FROM far.dbo.questions;
SELECT transmission_status, COUNT(*) FROM sys.transmission_queue GROUP BY transmission_status;
SELECT far_service, state FROM sys.conversation_endpoints WHERE is_system = 1;
--> http://schemas.microsoft.com/SQL/ServiceBroker/BrokerConfigurationNotice/MissingRoute | ...<MissingRoute xmlns="http://schemas.microsoft.com/SQL/ServiceBroker/BrokerConfigurationNotice/MissingRoute"><SERVICE_NAME>reader</SERVICE_NAME></MissingRoute>...
--> ...asked its configuration service for a route to the service 'reader'... | 2
--> SQL/ServiceBroker/BrokerConfiguration | CO

-- After an Error the messages stay, and the question comes again after a pause.
EXEC answer 1;
--> reader
--: pass 4000
SELECT DISTINCT transmission_status FROM sys.transmission_queue;
SELECT COUNT(*) FROM sys.conversation_endpoints WHERE is_system = 1;
SELECT COUNT(*) FROM far.dbo.questions;
--> ...No route...
--> 0
--> 0
--: pass 4000
CREATE ROUTE found WITH SERVICE_NAME = 'reader', LIFETIME = 100, ADDRESS = 'LOCAL';
EXEC answer;
--> reader
--: pass 60000
SELECT COUNT(*) FROM far.dbo.incoming;
SELECT COUNT(*) FROM far.dbo.questions;
SELECT COUNT(*) FROM sys.conversation_endpoints WHERE is_system = 1;
SELECT COUNT(*) FROM ServiceBrokerQueue;
--> 2
--> 0
--> 0
--> 0

-- An expired route is missing too. The question comes before a route with no service, which an answer leaves to match.
--: pass 60000
CREATE ROUTE anywhere WITH ADDRESS = 'LOCAL';
EXEC post 'reader';
--: pass 10000
SELECT COUNT(*) FROM far.dbo.incoming;
EXEC answer;
--> 2
--> reader
--: pass 1
SELECT COUNT(*) FROM far.dbo.incoming;
--> 3

-- Each service has its own question. One that NEW_BROKER has removed blocks no later one.
EXEC post 'a < b';
EXEC post 'other';
--: pass 1
ALTER DATABASE near SET NEW_BROKER;
EXEC answer;
EXEC answer;
EXEC post 'other';
--> a < b
--> other
--: pass 15000
SELECT COUNT(*) FROM far.dbo.questions;
--> 1

-- Without the route to the configuration service, its questions are withdrawn.
DROP ROUTE advice;
--: pass 6000
SELECT COUNT(*) FROM sys.conversation_endpoints WHERE is_system = 1;
SELECT transmission_status FROM sys.transmission_queue;
--> 0
--> ...has the service 'other'...

-- A database can be dropped with a question open.
CREATE ROUTE advice WITH SERVICE_NAME = 'SQL/ServiceBroker/BrokerConfiguration', ADDRESS = 'LOCAL';
--: pass 15000
USE far;
DROP DATABASE near;
--: pass 15000
SELECT COUNT(*) FROM questions WHERE message_type_name LIKE '%/Error';
--> 1
