-- A database with the service $(service), and procedures that send and that check a queue.
CREATE DATABASE Site
GO
USE Site
CREATE QUEUE Inbox
CREATE SERVICE [$(service)] ON QUEUE Inbox ([DEFAULT])
GO
CREATE PROCEDURE Tell @service sysname, @text varchar(20), @is_new bit = 0 AS
    DECLARE @h uniqueidentifier = (
        SELECT TOP (1) conversation_handle FROM sys.conversation_endpoints WHERE far_service = @service AND @is_new = 0)
    IF @h IS NULL BEGIN DIALOG @h FROM SERVICE [$(service)] TO SERVICE @service;
    SEND ON CONVERSATION @h (@text)
GO
CREATE PROCEDURE ExpectQueued @expected varchar(200) AS
    DECLARE @seen varchar(200) = (
        SELECT STRING_AGG(CONCAT(far_node, ':', CAST(message_body AS varchar(20))), ' ') WITHIN GROUP (ORDER BY queuing_order)
        FROM Inbox WHERE message_type_name = 'DEFAULT')
    IF ISNULL(@seen, '') <> @expected THROW 50000, @seen, 1
GO
CREATE PROCEDURE ExpectHeld @pattern varchar(200) AS
    DECLARE @seen nvarchar(2000) = (SELECT MAX(transmission_status) FROM sys.transmission_queue)
    IF ISNULL(@seen, '') NOT LIKE @pattern THROW 50000, @seen, 1
GO
