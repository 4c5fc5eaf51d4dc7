-- A subscriber whose queue is off or full falls behind alone, and loses nothing.
CREATE DATABASE mill;
GO
USE mill;
CREATE QUEUE quick_q;
CREATE QUEUE shut_q;
CREATE QUEUE small_q WITH MAX_MESSAGES = 5;
CREATE SERVICE quick ON QUEUE quick_q;
CREATE SERVICE shut ON QUEUE shut_q;
CREATE SERVICE small ON QUEUE small_q;
CREATE TOPIC sacks;
CREATE SUBSCRIPTION to_quick ON TOPIC 'sacks' TO SERVICE quick;
CREATE SUBSCRIPTION to_shut ON TOPIC 'sacks' TO SERVICE shut;
CREATE SUBSCRIPTION to_small ON TOPIC 'sacks' TO SERVICE small WITH SUBJECT = 'rye';
CREATE TABLE got (place int IDENTITY, n int);
GO
CREATE PROCEDURE post @first int, @last int AS
WHILE @first <= @last
BEGIN
    PUBLISH TO TOPIC sacks SUBJECT 'rye' (CAST(@first AS binary(4)) + CAST(REPLICATE('x', 1000) AS varbinary(1000)));
    SET @first += 1;
END
GO
-- Gives the count, the first number, and whether each follows the one before.
CREATE PROCEDURE drain @queue sysname AS
TRUNCATE TABLE got;
DECLARE @before int = -1;
WHILE @before < (SELECT COUNT(*) FROM got)
BEGIN
    SELECT @before = COUNT(*) FROM got;
    INSERT got (n) EXEC ('WAITFOR (RECEIVE CAST(SUBSTRING(message_body, 1, 4) AS int) FROM ' + @queue + '), TIMEOUT 5000');
END
SELECT COUNT(*), MIN(n), IIF(COUNT(DISTINCT n - place) = 1, 'in order', 'out of order') FROM got;
GO
ALTER QUEUE shut_q WITH STATUS = OFF;
EXEC post 1, 300;
EXEC drain 'quick_q';
--> 300 | 1 | in order
--: pass 10000
SELECT COUNT(*) FROM small_q;
SELECT subscription_name, topic_name, service_name, subject, start, state, lag, IIF(behind_since IS NULL, 0, 1), is_defined_here
FROM duologue.subscriptions WHERE service_name <> 'small' ORDER BY 1;
SELECT published_messages, kept_messages, kept_bytes / 300000, subscriptions, greatest_lag, held_back_by, held_back_by_service FROM duologue.topics;
--> 5
--> to_quick | sacks | quick | NULL | NEW | CURRENT | 0 | 0 | 1
--> to_shut | sacks | shut | NULL | NEW | BEHIND | 300 | 1 | 1
--> 300 | 300 | 1 | 3 | 300 | to_shut | shut

-- The bodies wait in the topic, not once for each subscriber.
SELECT IIF(COUNT(*) < 50, 'few', 'many') FROM sys.transmission_queue;
--> few
--: restart
USE mill;
EXEC drain 'small_q';
SELECT kept_messages, held_back_by FROM duologue.topics;
--> 300 | 1 | in order
--> 300 | to_shut

-- What waits counts towards MAX_HELD_MESSAGES, once.
DROP SUBSCRIPTION to_small;
ALTER DATABASE mill SET MAX_HELD_MESSAGES 302;
GO
EXEC post 301, 301;
GO
EXEC post 302, 302;
GO
EXEC post 303, 303;
--> error 49001
ALTER QUEUE shut_q WITH STATUS = ON;
EXEC drain 'shut_q';
EXEC drain 'quick_q';
EXEC post 303, 303;
--> 302 | 1 | in order
--> 2 | 301 | in order
--: pass 3000
SELECT kept_messages, kept_bytes, greatest_lag, held_back_by FROM duologue.topics;
SELECT DISTINCT state, lag FROM duologue.subscriptions;
SELECT COUNT(*) FROM duologue.dead_letters;
--> 0 | 0 | 0 | NULL
--> CURRENT | 0
--> 0

-- Dropping the one that holds a topic back frees it, even while its queue is off.
EXEC drain 'shut_q';
ALTER QUEUE shut_q WITH STATUS = OFF;
EXEC post 304, 400;
DROP SUBSCRIPTION to_shut;
--> 1 | 303 | in order
--: pass 3000
SELECT kept_messages, subscriptions, held_back_by FROM duologue.topics;
SELECT COUNT(*) FROM sys.transmission_queue;
--> 0 | 1 | NULL
--> 0
