-- Leaks 1,000,000 endpoints: each dialog's one message is received, and neither side is ended.
CREATE DATABASE Leak;
GO
USE Leak;
SET NOCOUNT ON;
CREATE QUEUE Replies;
CREATE QUEUE Jobs;
CREATE SERVICE Sender ON QUEUE Replies;
CREATE SERVICE Receiver ON QUEUE Jobs ([DEFAULT]);

DECLARE @dialogs int = 0, @dialog uniqueidentifier;
WHILE @dialogs < 500000
BEGIN
    BEGIN DIALOG @dialog FROM SERVICE Sender TO SERVICE 'Receiver' WITH ENCRYPTION = OFF;
    SEND ON CONVERSATION @dialog ('job');
    RECEIVE @dialog = conversation_handle FROM Jobs;
    SET @dialogs += 1;
END;
