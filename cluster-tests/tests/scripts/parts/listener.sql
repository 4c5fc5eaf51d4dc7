-- A database whose service $(service) subscribes to the topic Readings, and a procedure that checks its queue.
CREATE DATABASE Site
GO
USE Site
CREATE QUEUE Inbox
CREATE SERVICE [$(service)] ON QUEUE Inbox
CREATE SUBSCRIPTION Own ON TOPIC 'Readings' TO SERVICE [$(service)] WITH SUBJECT = '$(pattern)'
GO
CREATE PROCEDURE ExpectNumbers @step int, @last int AS
    DECLARE @expected varchar(max) = CAST(@last AS varchar(9))
    WHILE @last > @step BEGIN SET @last -= @step; SET @expected = CONCAT(@last, ' ', @expected) END
    DECLARE @seen varchar(max) = (
        SELECT STRING_AGG(RTRIM(CAST(message_body AS varchar(max))), ' ') WITHIN GROUP (ORDER BY queuing_order) FROM Inbox)
    IF ISNULL(@seen, '') <> @expected THROW 50000, @seen, 1
GO
:eventually
IF NOT EXISTS (SELECT * FROM duologue.subscriptions WHERE state = 'SUBSCRIBED') THROW 50000, 'the topic has not answered', 1
GO
