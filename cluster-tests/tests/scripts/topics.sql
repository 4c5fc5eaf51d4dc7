:connect hub
CREATE DATABASE Site
GO
USE Site
CREATE TOPIC Readings
GO
CREATE PROCEDURE Post @first int, @last int AS
    BEGIN TRAN
    WHILE @first <= @last
    BEGIN
        PUBLISH TO TOPIC Readings SUBJECT IIF(@first % 2 = 0, 'meter.even', 'meter.odd') (CAST(@first AS char(500)))
        SET @first += 1
    END
    COMMIT
GO
:connect shop
:setvar service Till
:setvar pattern "meter.*"
:r parts/listener.sql
:connect depot
:setvar service Stock
:setvar pattern "*.even"
:r parts/listener.sql

-- One that is cut off holds up no other, and the topic says whom it keeps messages for.
:cut hub depot
:connect hub
EXEC Post 1, 100
:connect shop
:eventually
EXEC ExpectNumbers 1, 100
:connect hub
:eventually
IF NOT EXISTS (SELECT * FROM duologue.topics WHERE kept_messages >= 99 AND greatest_lag = 99 AND held_back_by_service = 'Stock')
    THROW 50000, 'the topic does not keep what the depot lacks', 1
IF NOT EXISTS (SELECT * FROM duologue.subscriptions WHERE far_node = 'depot' AND state = 'BEHIND' AND subject = '*.even')
    THROW 50000, 'the depot is not behind', 1
GO

-- Each end is killed right after a commit, with messages on their way.
EXEC Post 101, 200
:kill hub
:start hub
:heal hub depot
:connect hub
EXEC Post 201, 300
:kill shop
:kill depot
EXEC Post 301, 400
:start shop
:start depot
:connect shop
:eventually
EXEC ExpectNumbers 1, 400
:connect depot
:eventually
EXEC ExpectNumbers 2, 400
GO

-- It goes on where it was after it has ended its dialog out of the topic's reach.
:cut hub depot
DECLARE @h uniqueidentifier
RECEIVE @h = conversation_handle FROM Inbox
END CONVERSATION @h
:connect hub
EXEC Post 401, 402
:heal hub depot
:connect depot
:eventually
IF ISNULL((SELECT STRING_AGG(RTRIM(CAST(message_body AS varchar(9))), ' ') FROM Inbox), '') <> '402'
    THROW 50000, 'the next message has not come, once and alone', 1
GO
DROP SUBSCRIPTION Own
:connect hub
:eventually
IF NOT EXISTS (SELECT * FROM duologue.topics WHERE subscriptions = 1 AND kept_messages = 0)
    THROW 50000, 'the topic has not let the depot go', 1
GO
DROP TOPIC Readings
:connect shop
:eventually
IF NOT EXISTS (SELECT * FROM Inbox WHERE CAST(message_body AS nvarchar(max)) LIKE '%-8470%') THROW 50000, 'no error has come', 1
