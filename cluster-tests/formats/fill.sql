-- What each stored sample holds. `tests/cluster/upgrades.rs` expects it.
ALTER LOGIN sa WITH PASSWORD = 'a password for tests', CHECK_POLICY = OFF;
CREATE DATABASE Shop;
GO
USE Shop;
CREATE MESSAGE TYPE Note VALIDATION = WELL_FORMED_XML;
CREATE CONTRACT Notes (Note SENT BY ANY);
CREATE QUEUE Replies;
CREATE QUEUE Jobs;
CREATE SERVICE Sender ON QUEUE Replies;
CREATE SERVICE Receiver ON QUEUE Jobs (Notes, [DEFAULT]);
CREATE BROKER PRIORITY Urgent FOR CONVERSATION SET (CONTRACT_NAME = Notes, PRIORITY_LEVEL = 8);
CREATE ROUTE Away WITH SERVICE_NAME = 'Abroad', ADDRESS = 'QUIC://127.0.0.1:1';
CREATE USER Clerk WITHOUT LOGIN;
GRANT RECEIVE ON Jobs TO Clerk;
CREATE TABLE Dialogs (name varchar(10) PRIMARY KEY, handle uniqueidentifier NOT NULL);
CREATE TABLE Orders (
    id int IDENTITY PRIMARY KEY,
    part nvarchar(20) NOT NULL UNIQUE,
    price decimal(9, 2) CHECK (price > 0),
    placed datetime2 DEFAULT '2020-02-29T12:00:00'
);
GO
CREATE PROCEDURE Place @part nvarchar(20), @price decimal(9, 2) AS INSERT Orders (part, price) VALUES (@part, @price);
GO
CREATE TRIGGER Announce ON Orders AFTER INSERT AS
    DECLARE @note xml = (SELECT id FROM inserted FOR XML PATH('order'));
    DECLARE @h uniqueidentifier = (SELECT handle FROM Dialogs WHERE name = 'open');
    SEND ON CONVERSATION @h MESSAGE TYPE Note (@note);
GO
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE Sender TO SERVICE 'Receiver' ON CONTRACT Notes WITH ENCRYPTION = OFF;
INSERT Dialogs VALUES ('open', @h);
BEGIN CONVERSATION TIMER (@h) TIMEOUT = 2000000000;
EXEC Place N'hinge', 1.50;
EXEC Place N'bolt', 0.25;
RECEIVE TOP (1) message_type_name FROM Jobs;

BEGIN DIALOG @h FROM SERVICE Sender TO SERVICE 'Later' WITH ENCRYPTION = OFF;
INSERT Dialogs VALUES ('held', @h);
SEND ON CONVERSATION @h ('first');

BEGIN DIALOG @h FROM SERVICE Sender TO SERVICE 'Abroad' WITH ENCRYPTION = OFF;
INSERT Dialogs VALUES ('abroad', @h);
SEND ON CONVERSATION @h ('unanswered');

BEGIN DIALOG @h FROM SERVICE Sender TO SERVICE 'Nobody';
SEND ON CONVERSATION @h (N'given up');
END CONVERSATION @h WITH ERROR = 1 DESCRIPTION = 'Nobody came.';
END CONVERSATION @h WITH CLEANUP;
ALTER DATABASE Shop SET DEAD_LETTERS (DAYS = 100000);
GO
-- Enough log for a checkpoint, which then has all of the above. What follows is in the log alone.
CREATE TABLE Filler (padding varchar(max));
INSERT Filler VALUES (REPLICATE(CAST('x' AS varchar(max)), 34000000));
WAITFOR DELAY '00:00:03';
DROP TABLE Filler;
GO
EXEC Place N'Türgriff', 12;
DECLARE @h uniqueidentifier = (SELECT handle FROM Dialogs WHERE name = 'held');
SEND ON CONVERSATION @h ('second');
BEGIN CONVERSATION TIMER (@h) TIMEOUT = 30;
BACKUP DATABASE Shop TO DISK = 'database.bak';
GO

-- From format 2 on: a topic that keeps messages, a subscriber that is behind, and a group that has been rolled back.
CREATE DATABASE Press;
GO
USE Press;
CREATE TOPIC News WITH KEEP_LAST = ON;
CREATE QUEUE Desk WITH POISON_MESSAGE_HANDLING (STATUS = ON, ACTION = RETRY, BACKOFF = (0.01, 0.01));
CREATE SERVICE Desk ON QUEUE Desk;
CREATE SUBSCRIPTION Daily ON TOPIC 'News' TO SERVICE Desk WITH SUBJECT = 'eu.>';
EXEC sp_set_session_context 'traceparent', '00-000102030405060708090a0b0c0d0e0f-f0f1f2f3f4f5f6f7-01';
PUBLISH TO TOPIC News SUBJECT 'eu.one' ('first');
BEGIN TRANSACTION;
WAITFOR (RECEIVE subject FROM Desk);
ROLLBACK;
ALTER QUEUE Desk WITH STATUS = OFF;
PUBLISH TO TOPIC News SUBJECT 'eu.two' ('second');
