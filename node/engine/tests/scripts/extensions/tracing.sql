-- A traceparent goes with each message, and on to what its reader sends in the same transaction.
CREATE DATABASE post;
GO
USE post;
CREATE QUEUE asker_q;
CREATE QUEUE worker_q;
CREATE QUEUE audit_q;
CREATE SERVICE asker ON QUEUE asker_q;
CREATE SERVICE worker ON QUEUE worker_q ([DEFAULT]);
CREATE SERVICE audit ON QUEUE audit_q;
CREATE TOPIC events WITH RETENTION = 60;
CREATE SUBSCRIPTION live ON TOPIC 'events' TO SERVICE audit;
GO
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE asker TO SERVICE 'worker';
BEGIN TRAN;
EXEC sp_set_session_context 'traceparent', '00-aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-1111111111111111-01';
SEND ON CONVERSATION @h ('a');
EXEC sp_set_session_context 'traceparent', N'00-bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb-2222222222222222-00';
SEND ON CONVERSATION @h ('b');
EXEC sp_set_session_context 'traceparent', NULL;
SEND ON CONVERSATION @h ('none');
COMMIT;
--: restart
USE post;
SELECT CAST(message_body AS varchar(9)), traceparent FROM worker_q ORDER BY queuing_order;
--> a | 00-aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-1111111111111111-01
--> b | 00-bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb-2222222222222222-00
--> none | NULL

-- `*` gives SQL Server's 15 columns, and no more.
BEGIN TRAN;
SELECT TOP (1) * FROM worker_q;
RECEIVE TOP (1) * FROM worker_q;
ROLLBACK;
--> ? | ? | ? | ? | ? | ? | worker | ? | DEFAULT | ? | DEFAULT | ? | ? | 0x61 | ?
--> ? | ? | ? | ? | ? | ? | worker | ? | DEFAULT | ? | DEFAULT | ? | ? | 0x61 | ?

-- It ends with the transaction, and gives way to the reader's own.
DECLARE @h uniqueidentifier;
BEGIN TRAN;
RECEIVE TOP (1) @h = conversation_handle FROM worker_q;
SEND ON CONVERSATION @h ('reply');
PUBLISH TO TOPIC events SUBJECT 'done' ('event');
COMMIT;
SEND ON CONVERSATION @h ('later');
BEGIN TRAN;
RECEIVE TOP (1) @h = conversation_handle FROM worker_q;
SEND ON CONVERSATION @h ('next');
EXEC sp_set_session_context 'traceparent', '00-cccccccccccccccccccccccccccccccc-3333333333333333-01';
SEND ON CONVERSATION @h ('own');
EXEC sp_set_session_context 'traceparent', NULL;
RECEIVE TOP (1) @h = conversation_handle FROM worker_q;
SEND ON CONVERSATION @h ('untraced');
COMMIT;
CREATE SUBSCRIPTION late ON TOPIC 'events' TO SERVICE audit WITH START = OLDEST;
GO
RECEIVE CAST(message_body AS varchar(9)), LEFT(traceparent, 6), subject FROM asker_q;
SELECT subject, traceparent FROM audit_q;
--> reply | 00-aaa | NULL
--> later | NULL | NULL
--> next | 00-bbb | NULL
--> own | 00-ccc | NULL
--> untraced | NULL | NULL
--> done | 00-aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-1111111111111111-01
--> done | 00-aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-1111111111111111-01

-- It stays with a message that is delayed or held.
ALTER QUEUE worker_q WITH STATUS = OFF;
EXEC sp_set_session_context 'traceparent', '00-dddddddddddddddddddddddddddddddd-4444444444444444-01';
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE asker TO SERVICE 'worker';
SEND ON CONVERSATION @h ('held');
SEND ON CONVERSATION @h ('delayed') WITH DELAY = 5;
--: restart
USE post;
ALTER QUEUE worker_q WITH STATUS = ON;
--: pass 6000
RECEIVE CAST(message_body AS varchar(9)), LEFT(traceparent, 6) FROM worker_q;
--> held | 00-ddd
--> delayed | 00-ddd

-- As the standard asks, one that is malformed counts as none.
DECLARE @h uniqueidentifier, @n int = 1, @text varchar(99);
BEGIN DIALOG @h FROM SERVICE asker TO SERVICE 'worker';
WHILE @n <= 6
BEGIN
    SET @text = CHOOSE(@n, 'nonsense',
        '00-00000000000000000000000000000000-1111111111111111-01', '00-aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-0000000000000000-01',
        'ff-aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-1111111111111111-01', '00-AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA-1111111111111111-01',
        '00-aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-1111111111111111-01-more');
    EXEC sp_set_session_context 'traceparent', @text;
    SEND ON CONVERSATION @h;
    SET @n += 1;
END
GO
SELECT COUNT(*), COUNT(traceparent) FROM worker_q;
--> 6 | 0
