-- Who gets which message of a topic, and in which order.
CREATE DATABASE harbour;
GO
USE harbour;
CREATE QUEUE inbox;
CREATE SERVICE anything ON QUEUE inbox;
CREATE SERVICE exact ON QUEUE inbox;
CREATE SERVICE middle ON QUEUE inbox;
CREATE SERVICE one_word ON QUEUE inbox;
CREATE SERVICE tail ON QUEUE inbox;
CREATE SERVICE titled ON QUEUE inbox;
CREATE TOPIC ships;
PUBLISH TO TOPIC ships SUBJECT 'ferry' ('unheard');
CREATE SUBSCRIPTION anything ON TOPIC 'ships' TO SERVICE anything;
CREATE SUBSCRIPTION exact ON TOPIC 'ships' TO SERVICE exact WITH SUBJECT = 'ferry.in';
CREATE SUBSCRIPTION middle ON TOPIC 'ships' TO SERVICE middle WITH SUBJECT = '*.in.*';
CREATE SUBSCRIPTION one_word ON TOPIC 'ships' TO SERVICE one_word WITH SUBJECT = '*';
CREATE SUBSCRIPTION tail ON TOPIC 'ships' TO SERVICE tail WITH SUBJECT = 'ferry.>', START = NEW;
CREATE SUBSCRIPTION titled ON TOPIC 'ships' TO SERVICE titled WITH SUBJECT = '>';
PUBLISH TO TOPIC ships SUBJECT 'ferry' ('a');
PUBLISH TO TOPIC ships SUBJECT 'ferry.in' ('b');
PUBLISH TO TOPIC ships SUBJECT 'ferry.in.late' ('c');
PUBLISH TO TOPIC ships SUBJECT 'tug.in.late' ('d');
PUBLISH TO TOPIC ships SUBJECT 'ferryman.in' ('e');
PUBLISH TO TOPIC ships SUBJECT 'Ferry.in' ('f');
PUBLISH TO TOPIC ships ('g');
GO
SELECT service_name, STRING_AGG(CAST(message_body AS varchar(9)), '') WITHIN GROUP (ORDER BY queuing_order)
FROM inbox GROUP BY service_name ORDER BY service_name;
--> anything | abcdefg
--> exact | b
--> middle | cd
--> one_word | a
--> tail | bc
--> titled | abcdef

-- The subject and the topic may be variables, and the body may be left out.
CREATE QUEUE pilot_q;
CREATE SERVICE pilot ON QUEUE pilot_q;
CREATE TOPIC tides;
CREATE SUBSCRIPTION pilot ON TOPIC 'tides' TO SERVICE pilot;
DECLARE @topic sysname = 'tides', @subject nvarchar(20) = N'水';
PUBLISH TO TOPIC @topic SUBJECT @subject + '.high' (0x01);
PUBLISH TO TOPIC tides;
PUBLISH TO TOPIC tides SUBJECT REPLICATE('x', 256) (0x03);
GO
RECEIVE LEFT(subject, 6), LEN(subject), message_type_name, message_body FROM pilot_q;
--> 水.high | 6 | DEFAULT | 0x01
--> NULL | NULL | DEFAULT | NULL
--> xxxxxx | 256 | DEFAULT | 0x03

-- The order is that of the commits, and neither publisher waits for the other.
BEGIN TRAN;
PUBLISH TO TOPIC tides ('begun first');
--: on second
USE harbour;
BEGIN TRAN;
PUBLISH TO TOPIC tides ('begun last');
--: on main
PUBLISH TO TOPIC tides ('and more');
--: on reader
USE harbour;
WAITFOR (RECEIVE CAST(message_body AS varchar(20)) FROM pilot_q);
--: blocks
--: on second
COMMIT;
--: resume reader
--> begun last
--: on main
COMMIT;
GO
RECEIVE CAST(message_body AS varchar(20)) FROM pilot_q;
--> begun first
--> and more

-- What is rolled back, wholly or to a savepoint, or is left open by a lost connection, reaches nobody.
BEGIN TRAN;
PUBLISH TO TOPIC tides ('undone');
ROLLBACK;
BEGIN TRAN;
PUBLISH TO TOPIC tides ('1');
SAVE TRAN here;
PUBLISH TO TOPIC tides ('undone');
PUBLISH TO TOPIC tides (N'undone');
ROLLBACK TRAN here;
PUBLISH TO TOPIC tides ('2');
COMMIT;
--: on second
BEGIN TRAN;
PUBLISH TO TOPIC tides ('lost');
--: drop second
--: on main
RECEIVE CAST(message_body AS varchar(20)) FROM pilot_q;
--> 1
--> 2

-- A reader that holds the subscription's group holds up neither a publisher nor another subscriber.
CREATE QUEUE tug_q;
CREATE SERVICE tug ON QUEUE tug_q;
CREATE SUBSCRIPTION tug ON TOPIC 'tides' TO SERVICE tug;
PUBLISH TO TOPIC tides ('3');
--: on reader
BEGIN TRAN;
RECEIVE CAST(message_body AS varchar(20)) FROM pilot_q;
--> 3
--: on main
PUBLISH TO TOPIC tides ('4');
GO
RECEIVE CAST(message_body AS varchar(20)) FROM tug_q;
--> 3
--> 4
--: on reader
ROLLBACK;
--: on main

-- A restart neither loses nor repeats, even right after a commit.
PUBLISH TO TOPIC tides ('5');
--: restart
USE harbour;
PUBLISH TO TOPIC tides ('6');
GO
RECEIVE CAST(message_body AS varchar(20)) FROM pilot_q;
RECEIVE CAST(message_body AS varchar(20)) FROM tug_q;
--> 3
--> 4
--> 5
--> 6
--> 5
--> 6

-- A subscription that is rolled back gets nothing, and one transaction may make everything and publish.
BEGIN TRAN;
CREATE SUBSCRIPTION twice ON TOPIC 'tides' TO SERVICE tug;
ROLLBACK;
BEGIN TRAN;
CREATE TOPIC fog WITH RETENTION = 60;
CREATE SUBSCRIPTION fog ON TOPIC 'fog' TO SERVICE pilot WITH START = OLDEST;
PUBLISH TO TOPIC fog ('thick');
COMMIT;
PUBLISH TO TOPIC tides SUBJECT 'low' ('7');
GO
SELECT CAST(message_body AS varchar(20)) FROM tug_q;
SELECT CAST(message_body AS varchar(20)) FROM pilot_q ORDER BY 1;
--> 7
--> 7
--> thick

-- A subscriber in another database, which may name the topic's broker, also starts as its CREATE commits.
CREATE DATABASE customs;
GO
USE customs;
CREATE QUEUE desk_q;
CREATE SERVICE desk ON QUEUE desk_q;
DECLARE @guid varchar(36) = (SELECT service_broker_guid FROM sys.databases WHERE name = 'harbour');
EXEC ('CREATE SUBSCRIPTION named ON TOPIC ''tides'', ''' + @guid + ''' TO SERVICE desk WITH SUBJECT = ''low''');
CREATE SUBSCRIPTION routed ON TOPIC 'tides' TO SERVICE desk WITH SUBJECT = 'high';
USE harbour;
PUBLISH TO TOPIC tides SUBJECT 'low' ('8');
PUBLISH TO TOPIC tides SUBJECT 'high' ('9');
GO
SELECT subject, CAST(message_body AS varchar(20)) FROM customs.dbo.desk_q ORDER BY 2;
--> low | 8
--> high | 9
