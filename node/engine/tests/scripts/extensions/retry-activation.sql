-- An activated worker whose ledger is down for a minute loses nothing, parks nothing, and recovers alone.
CREATE DATABASE bank;
GO
USE bank;
CREATE QUEUE asker_q;
CREATE QUEUE worker_q WITH POISON_MESSAGE_HANDLING (STATUS = ON, ACTION = RETRY);
CREATE SERVICE asker ON QUEUE asker_q;
CREATE SERVICE worker ON QUEUE worker_q ([DEFAULT]);
CREATE TABLE outage (until datetime2);
CREATE TABLE booked (place int IDENTITY, dialog uniqueidentifier, n int, attempt int);
GO
CREATE PROCEDURE post @dialogs int AS
DECLARE @h uniqueidentifier;
WHILE @dialogs > 0
BEGIN
    BEGIN DIALOG @h FROM SERVICE asker TO SERVICE 'worker';
    SEND ON CONVERSATION @h (0x01);
    SEND ON CONVERSATION @h (0x02);
    SET @dialogs -= 1;
END
GO
CREATE PROCEDURE book_one @found bit OUTPUT AS
DECLARE @h uniqueidentifier, @n int, @attempt int;
RECEIVE TOP (1) @h = conversation_handle, @n = CAST(message_body AS int), @attempt = delivery_count FROM worker_q;
SET @found = @@ROWCOUNT;
IF @found = 0 RETURN;
IF EXISTS (SELECT * FROM outage WHERE until > SYSDATETIME()) THROW 50000, 'The ledger is down.', 1;
INSERT booked VALUES (@h, @n, @attempt);
GO
CREATE PROCEDURE careful AS
DECLARE @found bit = 1;
WHILE @found = 1
BEGIN TRY
    BEGIN TRAN;
    EXEC book_one @found OUTPUT;
    COMMIT;
END TRY
BEGIN CATCH
    ROLLBACK;
END CATCH
GO
CREATE PROCEDURE careless AS
DECLARE @found bit = 1;
WHILE @found = 1 BEGIN BEGIN TRAN; EXEC book_one @found OUTPUT; COMMIT; END
GO
CREATE PROCEDURE report AS
SELECT (SELECT COUNT(*) FROM booked), (SELECT COUNT(*) FROM worker_q), is_enabled, parked_groups
FROM duologue.queues WHERE queue_name = 'worker_q';
GO
ALTER QUEUE worker_q WITH ACTIVATION (STATUS = ON, PROCEDURE_NAME = careful, MAX_QUEUE_READERS = 3, EXECUTE AS OWNER);
INSERT outage VALUES (DATEADD(second, 60, SYSDATETIME()));
EXEC post 20;
--: pass 30000
EXEC post 5;
--: pass 29000
EXEC report;
SELECT COUNT(*), MIN(last_error) FROM duologue.resting_groups;
--> 0 | 50 | 1 | 0
--> 25 | ...The ledger is down...

-- The rests of 1, 2, 4, 8, 16 and 32 seconds end after 63, and those of the later dialogs after 61.
--: pass 6000
EXEC report;
SELECT n, attempt, COUNT(*) FROM booked GROUP BY n, attempt ORDER BY n, attempt;
SELECT COUNT(*) FROM booked a JOIN booked b ON a.dialog = b.dialog AND a.n < b.n AND a.place < b.place;
SELECT COUNT(*) FROM duologue.resting_groups;
--> 50 | 0 | 1 | 0
--> 1 | 6 | 5
--> 1 | 7 | 20
--> 2 | 1 | 25
--> 25
--> 0

-- So does one that dies of the error, with a restart in the middle.
DELETE booked;
ALTER QUEUE worker_q WITH ACTIVATION (PROCEDURE_NAME = careless);
INSERT outage VALUES (DATEADD(second, 60, SYSDATETIME()));
EXEC post 20;
--: pass 20000
--: restart
--: pass 39000
USE bank;
EXEC report;
--> 0 | 40 | 1 | 0
--: pass 70000
EXEC report;
SELECT COUNT(*) FROM duologue.dead_letters;
--> 40 | 0 | 1 | 0
--> 0
