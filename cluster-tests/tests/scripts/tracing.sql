-- A trace goes from the shop to the depot, and from there back in a reply and through a topic.
:setvar trace 00-0123456789abcdef0123456789abcdef-0123456789abcdef-01
:connect depot
:setvar service Stock
:r parts/site.sql
CREATE TOPIC Moves
:connect shop
:setvar service Till
:r parts/site.sql
CREATE SUBSCRIPTION Watch ON TOPIC 'Moves' TO SERVICE Till
:eventually
IF NOT EXISTS (SELECT * FROM duologue.subscriptions WHERE state = 'SUBSCRIBED') THROW 50000, 'the topic has not answered', 1
GO

:cut shop depot
EXEC sp_set_session_context 'traceparent', '$(trace)'
EXEC Tell 'Stock', 'order'
:kill shop
:start shop
:heal shop depot

:connect depot
DECLARE @h uniqueidentifier
BEGIN TRAN
WAITFOR (RECEIVE @h = conversation_handle FROM Inbox);
SEND ON CONVERSATION @h ('reply')
-- This one travels in pieces.
PUBLISH TO TOPIC Moves SUBJECT 'out' (REPLICATE(CAST('x' AS varchar(max)), 3000000))
COMMIT
PUBLISH TO TOPIC Moves SUBJECT 'plain'

:connect shop
:eventually
DECLARE @seen varchar(max) = (SELECT STRING_AGG(CONCAT(subject, ':', traceparent), ' ') WITHIN GROUP (ORDER BY subject) FROM Inbox)
IF ISNULL(@seen, '') <> ':$(trace) out:$(trace) plain:' THROW 50000, @seen, 1
