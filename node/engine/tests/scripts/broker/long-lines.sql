-- A queue keeps only the head of its line in memory, and a transmission queue only some of its held dialogs in full. In a
-- debug build that is a handful. Nothing that a user sees may show it.
CREATE DATABASE post;
GO
USE post;
CREATE CONTRACT urgent ([DEFAULT] SENT BY ANY);
CREATE BROKER PRIORITY high FOR CONVERSATION SET (CONTRACT_NAME = urgent, PRIORITY_LEVEL = 9);
CREATE QUEUE outgoing;
CREATE QUEUE incoming;
CREATE QUEUE spare;
CREATE SERVICE writer ON QUEUE outgoing;
CREATE SERVICE reader ON QUEUE incoming ([DEFAULT], urgent);
CREATE TABLE dialogs (n int PRIMARY KEY, handle uniqueidentifier);
GO
CREATE PROCEDURE open_dialogs @n int, @last int, @service sysname, @contract sysname AS
DECLARE @h uniqueidentifier;
WHILE @n <= @last
BEGIN
    BEGIN DIALOG @h FROM SERVICE writer TO SERVICE @service ON CONTRACT @contract;
    INSERT dialogs VALUES (@n, @h);
    SEND ON CONVERSATION @h (CAST(@n AS varchar(9)));
    SET @n += 1;
END
GO
CREATE PROCEDURE send_again @n int, @last int, @suffix char(1) AS
DECLARE @h uniqueidentifier;
WHILE @n <= @last
BEGIN
    SELECT @h = handle FROM dialogs WHERE n = @n;
    SEND ON CONVERSATION @h (CONCAT(@n, @suffix));
    SET @n += 1;
END
GO
CREATE PROCEDURE take @count int AS
DECLARE @all varchar(max) = '', @body varchar(9);
WHILE @count > 0
BEGIN
    SET @body = '-';
    RECEIVE TOP (1) @body = CAST(message_body AS varchar(9)) FROM incoming;
    SELECT @all += @body + ' ', @count -= 1;
END
PRINT RTRIM(@all);
GO

-- By priority and then by age, also for a group whose next message is far behind its last, and over a restart.
EXEC open_dialogs 1, 12, 'reader', 'DEFAULT';
EXEC send_again 1, 12, 'b';
EXEC open_dialogs 13, 20, 'reader', 'urgent';
EXEC take 14;
--> print 13 14 15 16 17 18 19 20 1 2 3 4 5 6
--: restart
USE post;
SELECT COUNT(*) FROM incoming;
EXEC take 19;
--> 18
--> print 7 8 9 10 11 12 1b 2b 3b 4b 5b 6b 7b 8b 9b 10b 11b 12b -

-- A group far down the line can be read by name, ended or moved.
EXEC send_again 1, 12, 'c';
DECLARE @h9 uniqueidentifier, @h10 uniqueidentifier, @h11 uniqueidentifier, @g2 uniqueidentifier;
SELECT @h9 = conversation_handle FROM incoming WHERE message_body = CAST('9c' AS varbinary);
SELECT @h10 = conversation_handle FROM incoming WHERE message_body = CAST('10c' AS varbinary);
SELECT @h11 = conversation_handle FROM incoming WHERE message_body = CAST('11c' AS varbinary);
SELECT @g2 = conversation_group_id FROM incoming WHERE message_body = CAST('2c' AS varbinary);
RECEIVE CAST(message_body AS varchar(9)) FROM incoming WHERE conversation_handle = @h9;
END CONVERSATION @h10 WITH CLEANUP;
MOVE CONVERSATION @h11 TO @g2;
EXEC take 11;
--> 9c
--> print 1c 2c 3c 4c 5c 6c 7c 8c 11c 12c -

-- The whole line follows its service to another queue, and back.
EXEC send_again 1, 9, 'd';
ALTER SERVICE reader ON QUEUE spare;
EXEC take 1;
RECEIVE CAST(message_body AS varchar(9)) FROM spare;
ALTER SERVICE reader ON QUEUE incoming;
EXEC take 9;
--> print -
--> 1d
--> print 2d 3d 4d 5d 6d 7d 8d 9d -

-- Also when its old queue is dropped in the same transaction.
ALTER SERVICE reader ON QUEUE spare;
EXEC send_again 1, 9, 'e';
BEGIN TRAN;
ALTER SERVICE reader ON QUEUE incoming;
DROP QUEUE spare;
COMMIT;
EXEC take 10;
--> print 1e 2e 3e 4e 5e 6e 7e 8e 9e -

-- Groups that were read empty before a restart wake no procedure.
CREATE TABLE runs (n int);
GO
CREATE PROCEDURE note_run AS INSERT runs VALUES (1);
GO
ALTER QUEUE incoming WITH ACTIVATION (PROCEDURE_NAME = note_run, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER);
--: restart
USE post;
WAITFOR DELAY '00:00:10';
SELECT COUNT(*) FROM runs;
ALTER QUEUE incoming WITH ACTIVATION (DROP);
--> 0

-- Held dialogs show their cause, take more messages, can be given up, and all go once they can.
EXEC open_dialogs 21, 40, 'later', 'DEFAULT';
EXEC send_again 39, 40, 'b';
DECLARE @h uniqueidentifier = (SELECT handle FROM dialogs WHERE n = 38);
END CONVERSATION @h WITH CLEANUP;
SELECT COUNT(*), COUNT(DISTINCT transmission_status) FROM sys.transmission_queue WHERE transmission_status <> '';
SELECT messages FROM duologue.held_messages;
--> 21 | 1
--> 21
--: restart
USE post;
WAITFOR DELAY '00:00:01';
SELECT messages FROM duologue.held_messages;
CREATE SERVICE later ON QUEUE incoming ([DEFAULT]);
WAITFOR DELAY '00:00:01';
SELECT (SELECT COUNT(*) FROM sys.transmission_queue), COUNT(*), COUNT(DISTINCT conversation_handle) FROM incoming;
--> 21
--> 0 | 21 | 19
