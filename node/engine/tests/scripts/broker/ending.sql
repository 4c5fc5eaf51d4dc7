CREATE DATABASE post;
GO
USE post;
CREATE QUEUE outgoing;
CREATE QUEUE incoming;
CREATE SERVICE writer ON QUEUE outgoing;
CREATE SERVICE reader ON QUEUE incoming ([DEFAULT]);
GO

DECLARE @h uniqueidentifier, @t uniqueidentifier;

-- A dialog that has sent nothing just vanishes.
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'reader';
SELECT state, far_broker_instance FROM sys.conversation_endpoints;
END CONVERSATION @h;
SELECT COUNT(*) FROM sys.conversation_endpoints;
END CONVERSATION @h;

-- The target ends first: its unread messages go, and the initiator is told behind the reply.
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'reader';
SEND ON CONVERSATION @h ('read');
SEND ON CONVERSATION @h ('unread');
RECEIVE TOP (1) @t = conversation_handle FROM incoming;
SEND ON CONVERSATION @t ('reply');
END CONVERSATION @t;
SELECT is_initiator, state, send_sequence, receive_sequence FROM sys.conversation_endpoints ORDER BY 1;
SELECT COUNT(*) FROM incoming;
SEND ON CONVERSATION @h ('late');
RECEIVE message_sequence_number, message_type_name, validation FROM outgoing;
END CONVERSATION @h;
SELECT is_initiator, state FROM sys.conversation_endpoints;
--> SO | NULL
--> 0
--> error 8426
--> 0 | CD | 2 | 2
--> 1 | DI | 2 | 2
--> 0
--> error 8429
--> 0 | DEFAULT | N
--> 1 | http://schemas.microsoft.com/SQL/ServiceBroker/EndDialog | E
--> 0 | CD

-- A closed target goes after half an hour.
--: pass 1790000
SELECT COUNT(*) FROM sys.conversation_endpoints;
--> 1
--: restart
--: pass 11000
SELECT COUNT(*) FROM post.sys.conversation_endpoints;
--> 0

-- An Error is read before what was queued ahead of it, and its text is escaped.
USE post;
DECLARE @h uniqueidentifier;
BEGIN TRAN;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'reader';
SEND ON CONVERSATION @h (N'work');
END CONVERSATION @h WITH ERROR = 0 DESCRIPTION = 'zero';
END CONVERSATION @h WITH ERROR = 12 DESCRIPTION = 'a < b';
COMMIT;
SELECT state FROM sys.conversation_endpoints;
RECEIVE message_sequence_number, CAST(message_body AS nvarchar(max)) FROM incoming;
--> error 8165
--> ER
--> -1 | ...<Code>12</Code><Description>a &lt; b</Description>...
--> 0 | work

-- After WITH CLEANUP the far side learns of it only when it sends.
DECLARE @h uniqueidentifier, @t uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE writer TO SERVICE 'reader';
SEND ON CONVERSATION @h;
RECEIVE @t = conversation_handle FROM incoming;
END CONVERSATION @t WITH CLEANUP;
SELECT state FROM sys.conversation_endpoints WHERE conversation_handle IN (@h, @t);
SEND ON CONVERSATION @h;
RECEIVE CAST(message_body AS nvarchar(max)) FROM outgoing;
SELECT message_sequence_number, transmission_status FROM sys.transmission_queue;
END CONVERSATION @h;
SELECT COUNT(*) FROM sys.transmission_queue;
--> CO
--> ...<Code>-8462</Code>...
--> 1 | ...failed...
--> 0
