-- A subscription that its topic has forgotten finds that out within ten minutes, also in the topic's own database.
CREATE DATABASE depot;
GO
USE depot;
CREATE QUEUE inbox;
CREATE SERVICE clerk ON QUEUE inbox;
CREATE TOPIC loads;
CREATE SUBSCRIPTION watch ON TOPIC 'loads' TO SERVICE clerk;
GO
END CONVERSATIONS WHERE is_initiator = 0 WITH CLEANUP;
--: pass 660000
PUBLISH TO TOPIC loads ('sand');
GO
SELECT state FROM duologue.subscriptions;
SELECT CAST(message_body AS varchar(9)) FROM inbox WHERE message_type_name = 'DEFAULT';
--> CURRENT
--> sand
