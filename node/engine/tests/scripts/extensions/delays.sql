-- A delay counts from the commit, holds back its own dialog, and outlasts a restart.
CREATE ROUTE here WITH ADDRESS = 'LOCAL';
CREATE QUEUE asker_q;
CREATE QUEUE worker_q;
CREATE SERVICE asker ON QUEUE asker_q;
CREATE SERVICE worker ON QUEUE worker_q ([DEFAULT]);
CREATE TABLE kept (h uniqueidentifier);
GO
CREATE PROCEDURE post @text varchar(20) AS
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE asker TO SERVICE 'worker';
SEND ON CONVERSATION @h (@text);
DELETE kept;
INSERT kept VALUES (@h);
GO
EXEC post 'now';
DECLARE @h uniqueidentifier = (SELECT h FROM kept);
BEGIN TRAN;
SEND ON CONVERSATION @h ('late') WITH DELAY = 10.5;
SEND ON CONVERSATION @h ('behind');
END CONVERSATION @h;
--: pass 60000
COMMIT;
--: pass 10000
--: restart
SELECT message_sequence_number, transmission_status FROM sys.transmission_queue;
SELECT cause, conversations, messages FROM duologue.held_messages;
--> 1 | ...delayed until...
--> 2 | ...delayed until...
--> 3 | ...delayed until...
--> delayed | 1 | 3
--: pass 600
RECEIVE CAST(message_body AS varchar(9)) FROM worker_q;
--> now
--> late
--> behind
--> NULL

-- An Error does not wait for a delayed message, and voids it.
EXEC post 'now';
DECLARE @h uniqueidentifier = (SELECT h FROM kept);
SEND ON CONVERSATION @h WITH DELAY = -1;
SEND ON CONVERSATION @h WITH DELAY = NULL;
BEGIN TRAN;
SEND ON CONVERSATION @h ('never') WITH DELAY = 1000;
END CONVERSATION @h WITH ERROR = 1 DESCRIPTION = 'off';
COMMIT;
--> error 49002
--> error 49002
RECEIVE message_sequence_number FROM worker_q;
SELECT COUNT(*) FROM sys.transmission_queue;
--> -1
--> 0
--> 0
