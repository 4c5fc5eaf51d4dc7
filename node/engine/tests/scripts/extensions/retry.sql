-- A group rests after each rollback, twice as long each time, while the others go ahead.
CREATE DATABASE works;
GO
USE works;
CREATE QUEUE asker_q;
CREATE QUEUE worker_q WITH POISON_MESSAGE_HANDLING (STATUS = ON, ACTION = RETRY, BACKOFF = (0.5, 3), MAX_ATTEMPTS = 7);
CREATE SERVICE asker ON QUEUE asker_q;
CREATE SERVICE worker ON QUEUE worker_q ([DEFAULT]);
GO
CREATE PROCEDURE post @first varchar(9), @second varchar(9) = NULL AS
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE asker TO SERVICE 'worker';
SEND ON CONVERSATION @h (@first);
IF @second IS NOT NULL SEND ON CONVERSATION @h (@second);
GO
-- Gives the delivery count of each attempt, and the tenths of a second that it has waited.
CREATE PROCEDURE stumble @times int = 1 AS
DECLARE @count int, @start datetime2, @seen varchar(400);
WHILE @times > 0
BEGIN
    SELECT @start = SYSDATETIME(), @times -= 1;
    BEGIN TRAN;
    WAITFOR (RECEIVE TOP (1) @count = delivery_count FROM worker_q);
    SET @seen = CONCAT_WS(' ', @seen, CONCAT(@count, ':', (DATEDIFF(millisecond, @start, SYSDATETIME()) + 50) / 100));
    BEGIN TRY SET @count = 1 / 0; END TRY BEGIN CATCH END CATCH
    ROLLBACK;
END
SELECT @seen;
GO
EXEC post 'bad', 'behind';
EXEC stumble 6;
EXEC post 'good';
--> 1:0 2:5 3:10 4:20 5:30 6:30
RECEIVE CAST(message_body AS varchar(9)), delivery_count FROM worker_q;
RECEIVE CAST(message_body AS varchar(9)) FROM worker_q;
DECLARE @g uniqueidentifier;
GET CONVERSATION GROUP @g FROM worker_q;
SELECT @g;
SELECT queue_name, attempts, LEFT(last_error, 4), DATEDIFF(second, GETUTCDATE(), retry_time) FROM duologue.resting_groups;
SELECT is_enabled, parked_groups FROM duologue.queues WHERE queue_name = 'worker_q';
--> good | 1
--> NULL
--> worker_q | 6 | 8134 | 3
--> 1 | 0

-- The rest and the count outlast a restart. The last attempt parks the group.
--: pass 1000
--: restart
USE works;
EXEC stumble;
--> 7:20
--: pass 60000
RECEIVE message_body FROM worker_q;
SELECT attempts, LEFT(last_error, 4) FROM duologue.parked_groups;
SELECT COUNT(*) FROM duologue.resting_groups;
--> 7 | 8134
--> 0

-- Resuming in bulk takes the groups that the condition picks, and is transactional.
ALTER QUEUE worker_q WITH POISON_MESSAGE_HANDLING (MAX_ATTEMPTS = 2);
EXEC post 'worse';
EXEC stumble 2;
EXEC post 'worst';
EXEC stumble 2;
BEGIN TRAN;
RESUME CONVERSATION GROUPS WHERE 1 = 1;
SELECT @@ROWCOUNT;
ROLLBACK;
RESUME CONVERSATION GROUPS WHERE queue_name = 'asker_q';
SELECT @@ROWCOUNT, COUNT(*) FROM duologue.parked_groups;
--> 1:0 2:5
--> 1:0 2:5
--> 3
--> 0 | 3
--: on reader
USE works;
WAITFOR (RECEIVE CAST(message_body AS varchar(9)) FROM worker_q);
--: blocks
--: on main
DECLARE @least int = 3;
RESUME CONVERSATION GROUPS WHERE attempts >= @least AND parked_groups.last_error LIKE '8134%' AND parked_time < GETUTCDATE();
SELECT @@ROWCOUNT;
--> 1
--: resume reader
--> bad
--> behind
--: on main

-- It needs RECEIVE on the queue.
CREATE USER watcher WITHOUT LOGIN;
GRANT VIEW DEFINITION TO watcher;
EXECUTE AS USER = 'watcher';
RESUME CONVERSATION GROUPS WHERE 1 = 1;
SELECT @@ROWCOUNT;
REVERT;
RESUME CONVERSATION GROUPS WHERE 1 = 1;
SELECT @@ROWCOUNT;
RECEIVE CAST(message_body AS varchar(9)) FROM worker_q;
RECEIVE CAST(message_body AS varchar(9)) FROM worker_q;
--> 0
--> 2
--> worse
--> worst

-- A commit clears the count, so the group's next message starts afresh.
ALTER QUEUE worker_q WITH POISON_MESSAGE_HANDLING (MAX_ATTEMPTS = 9);
EXEC post 'first', 'second';
EXEC stumble 3;
WAITFOR (RECEIVE TOP (1) CAST(message_body AS varchar(9)), delivery_count FROM worker_q);
EXEC stumble 2;
--> 1:0 2:5 3:10
--> first | 4
--> 1:0 2:5

-- A resting group goes with its last conversation.
END CONVERSATIONS WHERE is_initiator = 0;
GO
SELECT COUNT(*) FROM duologue.resting_groups;
--> 0

-- The defaults are a second at first, 300 at most, and 20 attempts.
DROP SERVICE worker;
DROP QUEUE worker_q;
CREATE QUEUE worker_q WITH POISON_MESSAGE_HANDLING (STATUS = ON, ACTION = RETRY);
CREATE SERVICE worker ON QUEUE worker_q ([DEFAULT]);
GO
EXEC post 'hopeless';
EXEC stumble 10;
--> 1:0 2:10 3:20 4:40 5:80 6:160 7:320 8:640 9:1280 10:2560
EXEC stumble;
--> 11:3000
--: on reader
EXEC stumble 9;
--: blocks
--: pass 2701000
--: resume reader
--> 12:3000 13:3000 14:3000 15:3000 16:3000 17:3000 18:3000 19:3000 20:3000
SELECT attempts FROM duologue.parked_groups;
--> 20

ALTER QUEUE worker_q WITH POISON_MESSAGE_HANDLING (BACKOFF = (2, 1));
ALTER QUEUE worker_q WITH POISON_MESSAGE_HANDLING (BACKOFF = (0, 1));
ALTER QUEUE worker_q WITH POISON_MESSAGE_HANDLING (ACTION = PARK, BACKOFF = (1, 2));
--> error 49004
--> error 49004
--> error 49004

-- Without RETRY, five rollbacks still switch a queue off. They are counted too, and the fix offers RETRY.
DROP SERVICE worker;
DROP QUEUE worker_q;
CREATE QUEUE worker_q;
CREATE SERVICE worker ON QUEUE worker_q ([DEFAULT]);
GO
EXEC post 'plain';
EXEC stumble 5;
CREATE TABLE findings (level varchar(9), node sysname, db sysname NULL, problem nvarchar(max), fix nvarchar(max));
INSERT findings EXEC duologue.diagnose;
SELECT level, fix FROM findings WHERE problem LIKE '%switched off%';
--> 1:0 2:0 3:0 4:0 5:0
--> ERROR | ...ACTION = RETRY...
