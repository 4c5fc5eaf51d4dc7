-- A full queue never takes more, however many senders it lets go at once, and endings always pass.
CREATE DATABASE shop;
GO
USE shop;
CREATE QUEUE asker_q;
CREATE QUEUE worker_q WITH MAX_MESSAGES = 3;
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
DECLARE @n int = 0;
BEGIN TRAN;
WHILE @n < 200 BEGIN EXEC post 'job'; SET @n += 1; END
COMMIT;
SELECT COUNT(*) FROM worker_q;
SELECT cause, conversations, messages FROM duologue.held_messages;
--> 3
--> queue_full | 197 | 197
ALTER DATABASE shop SET MAX_HELD_MESSAGES 197;
DECLARE @h uniqueidentifier = (SELECT h FROM kept);
SEND ON CONVERSATION @h ('refused');
END CONVERSATION @h;
EXEC duologue.diagnose;
--> error 49001
--> ERROR | local | shop | ...MAX_HELD_MESSAGES of 197... | ...MAX_HELD_MESSAGES OFF...
--> WARNING | local | shop | ...is full... | ?
DECLARE @read int = 0, @most int = 0, @h uniqueidentifier, @start datetime2 = SYSDATETIME();
WHILE @read < 201
BEGIN
    SELECT @most = IIF(COUNT(*) > @most, COUNT(*), @most) FROM worker_q WHERE message_body IS NOT NULL;
    WAITFOR (RECEIVE TOP (1) @h = conversation_handle FROM worker_q);
    SET @read += 1;
END
SELECT @most, COUNT(*), DATEDIFF(second, @start, SYSDATETIME()) / 5 FROM sys.transmission_queue;
--> 3 | 0 | 0

-- A transaction's own messages count.
ALTER DATABASE shop SET MAX_HELD_MESSAGES 1;
BEGIN TRAN;
EXEC post 'one';
EXEC post 'two';
ROLLBACK;
ALTER DATABASE shop SET MAX_HELD_MESSAGES OFF;
ALTER QUEUE worker_q WITH MAX_MESSAGES = 0;
--> error 49001
--> error 49004
