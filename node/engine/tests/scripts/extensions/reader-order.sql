-- With FIFO the reader that has waited longest is served, and ALTER changes that for those who wait.
CREATE ROUTE here WITH ADDRESS = 'LOCAL';
CREATE QUEUE asker_q;
CREATE QUEUE worker_q WITH READER_ORDER = FIFO;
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
--: on first
WAITFOR (RECEIVE CAST(message_body AS varchar(9)) FROM worker_q);
--: blocks
--: on second
WAITFOR (RECEIVE CAST(message_body AS varchar(9)) FROM worker_q);
--: blocks
--: on third
WAITFOR (RECEIVE CAST(message_body AS varchar(9)) FROM worker_q);
--: blocks
--: on main
SELECT reader_order, waiting_readers FROM duologue.queues WHERE queue_name = 'worker_q';
EXEC post 'one';
ALTER QUEUE worker_q WITH READER_ORDER = LIFO;
EXEC post 'two';
--> FIFO | 3
--: resume first
--> one
--: resume third
--> two
--: waiting second
--: drop second
