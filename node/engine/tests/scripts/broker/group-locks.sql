CREATE DATABASE post;
GO
USE post;
CREATE QUEUE outgoing;
CREATE QUEUE incoming;
CREATE SERVICE writer ON QUEUE outgoing;
CREATE SERVICE reader ON QUEUE incoming ([DEFAULT]);
GO

DECLARE @a uniqueidentifier, @b uniqueidentifier;
BEGIN DIALOG @a FROM SERVICE writer TO SERVICE 'reader';
BEGIN DIALOG @b FROM SERVICE writer TO SERVICE 'reader';
SEND ON CONVERSATION @a ('a0');
SEND ON CONVERSATION @b ('b0');
SEND ON CONVERSATION @a ('a1');
SEND ON CONVERSATION @a ('a2');
CREATE TABLE dialogs (name char(1), handle uniqueidentifier);
INSERT dialogs VALUES ('a', @a), ('b', @b);
GO

-- The holder's own group competes by the age of what it has not yet taken.
BEGIN TRAN;
RECEIVE TOP (1) CAST(message_body AS char(2)) FROM incoming;
SAVE TRAN taken_one;
RECEIVE TOP (1) CAST(message_body AS char(2)) FROM incoming;
RECEIVE TOP (1) CAST(message_body AS char(2)) FROM incoming;
--> a0
--> b0
--> a1

-- Others skip held groups, and messages still arrive in them.
--: on other
USE post;
RECEIVE * FROM incoming;
DECLARE @b uniqueidentifier = (SELECT handle FROM dialogs WHERE name = 'b');
SEND ON CONVERSATION @b ('b1');
SELECT COUNT(*) FROM incoming;
--> 5

-- A rollback to a savepoint puts messages back in their places.
--: on main
ROLLBACK TRAN taken_one;
RECEIVE CAST(message_body AS char(2)) FROM incoming;
RECEIVE CAST(message_body AS char(2)) FROM incoming;
--> b0
--> b1
--> a1
--> a2

-- An arrival wakes the holder of its group.
WAITFOR (RECEIVE CAST(message_body AS char(2)) FROM incoming);
--: blocks
--: on other
DECLARE @a uniqueidentifier = (SELECT handle FROM dialogs WHERE name = 'a');
SEND ON CONVERSATION @a ('a3');
--: resume main
--> a3
--: on main
COMMIT;

-- A statement that names a handle waits for its group, and such waits can deadlock.
DECLARE @a uniqueidentifier = (SELECT handle FROM dialogs WHERE name = 'a');
BEGIN TRAN;
SEND ON CONVERSATION @a ('a4');
--: on other
DECLARE @a uniqueidentifier = (SELECT handle FROM dialogs WHERE name = 'a');
DECLARE @b uniqueidentifier = (SELECT handle FROM dialogs WHERE name = 'b');
SET LOCK_TIMEOUT 0;
SEND ON CONVERSATION @a ('no');
SET LOCK_TIMEOUT -1;
BEGIN TRAN;
SEND ON CONVERSATION @b ('b2');
SEND ON CONVERSATION @a ('a5');
COMMIT;
--: blocks
--: on main
DECLARE @b uniqueidentifier = (SELECT handle FROM dialogs WHERE name = 'b');
SEND ON CONVERSATION @b ('no');
--> error 1205
--: resume other
--> error 1222

-- What was rolled back used no sequence number.
SELECT message_sequence_number, CAST(message_body AS char(2)) FROM incoming ORDER BY 2;
--> 4 | a5
--> 2 | b2
