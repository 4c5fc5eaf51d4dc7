-- What a topic keeps, and where a late subscription starts.
CREATE DATABASE farm;
GO
USE farm;
CREATE QUEUE inbox;
CREATE SERVICE reader ON QUEUE inbox;
GO
CREATE PROCEDURE sample @topic sysname, @options varchar(99) AS
EXEC ('CREATE SUBSCRIPTION probe ON TOPIC ''' + @topic + ''' TO SERVICE reader WITH ' + @options);
DECLARE @got TABLE (n bigint, body varchar(9));
WHILE 1 = 1
BEGIN
    WAITFOR (RECEIVE message_sequence_number, message_body FROM inbox INTO @got), TIMEOUT 10;
    IF @@ROWCOUNT = 0 BREAK;
END
SELECT STRING_AGG(body, ' ') WITHIN GROUP (ORDER BY n) FROM @got;
DROP SUBSCRIPTION probe;
GO
CREATE PROCEDURE fill @topic sysname AS
PUBLISH TO TOPIC @topic SUBJECT 'barn.heat' ('h1');
PUBLISH TO TOPIC @topic SUBJECT 'barn.damp' ('d1');
PUBLISH TO TOPIC @topic SUBJECT 'well.level' ('l1');
PUBLISH TO TOPIC @topic SUBJECT 'barn.heat' ('h2');
GO
CREATE TOPIC fleeting;
CREATE TOPIC minute WITH RETENTION = 60;
CREATE TOPIC latest WITH RETENTION = 60, KEEP_LAST = ON;
EXEC fill 'fleeting';
EXEC fill 'minute';
EXEC fill 'latest';
--: pass 30000
SELECT topic_name, contract_name, retention_seconds, keeps_last, published_messages, kept_messages, SIGN(kept_bytes),
    DATEDIFF(second, oldest_message_time, GETUTCDATE()) FROM duologue.topics ORDER BY topic_name;
--> fleeting | DEFAULT | 0 | 0 | 4 | 0 | 0 | NULL
--> latest | DEFAULT | 60 | 1 | 4 | 4 | 1 | 30
--> minute | DEFAULT | 60 | 0 | 4 | 4 | 1 | 30
EXEC sample 'fleeting', 'START = OLDEST';
EXEC sample 'minute', 'START = NEW';
EXEC sample 'minute', 'START = OLDEST';
EXEC sample 'minute', 'START = LAST';
EXEC sample 'minute', 'SUBJECT = ''barn.*'', START = OLDEST';
EXEC sample 'minute', 'SUBJECT = ''barn.*'', START = LAST';
--> NULL
--> NULL
--> h1 d1 l1 h2
--> d1 l1 h2
--> h1 d1 h2
--> d1 h2

-- Each message has its own time, which runs on over a restart.
PUBLISH TO TOPIC minute SUBJECT 'barn.damp' ('d2');
PUBLISH TO TOPIC latest SUBJECT 'barn.damp' ('d2');
--: restart
--: pass 29000
USE farm;
SELECT kept_messages FROM duologue.topics WHERE topic_name = 'minute';
--> 5
--: pass 4000
EXEC sample 'minute', 'START = OLDEST';
--> d2
--: pass 60000
SELECT topic_name, published_messages, kept_messages, SIGN(kept_bytes) FROM duologue.topics WHERE retention_seconds = 60 ORDER BY 1;
EXEC sample 'minute', 'START = LAST';
EXEC sample 'latest', 'START = OLDEST';
EXEC sample 'latest', 'START = LAST';
--> latest | 5 | 3 | 1
--> minute | 5 | 0 | 0
--> NULL
--> l1 h2 d2
--> l1 h2 d2

-- A newer message takes the place of the one that was kept.
PUBLISH TO TOPIC latest SUBJECT 'well.level' ('l2');
EXEC sample 'latest', 'START = LAST';
--> h2 d2 l2
--: pass 63000
--: restart
USE farm;
SELECT kept_messages FROM duologue.topics WHERE topic_name = 'latest';
EXEC sample 'latest', 'START = OLDEST';
--> 3
--> h2 d2 l2

-- After its start, a LAST subscription gets every message.
CREATE SUBSCRIPTION heat ON TOPIC 'latest' TO SERVICE reader WITH SUBJECT = '*.heat', START = LAST;
PUBLISH TO TOPIC latest SUBJECT 'barn.heat' ('h3');
PUBLISH TO TOPIC latest SUBJECT 'barn.heat' ('h4');
GO
RECEIVE CAST(message_body AS varchar(9)) FROM inbox;
SELECT COUNT(*) FROM duologue.dead_letters;
--> h2
--> h3
--> h4
--> 0
