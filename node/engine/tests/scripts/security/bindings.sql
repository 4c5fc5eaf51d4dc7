-- Between two databases of a node, a binding asks for the same certificates and permissions as between nodes.
CREATE DATABASE shop;
CREATE DATABASE depot;
GO
USE depot;
CREATE QUEUE inbox;
CREATE SERVICE stock ON QUEUE inbox ([DEFAULT]);
CREATE USER shop WITHOUT LOGIN;
CREATE CERTIFICATE own WITH SUBJECT = 'depot';
CREATE MASTER KEY ENCRYPTION BY PASSWORD = 'key';
CREATE CERTIFICATE own WITH SUBJECT = 'depot', EXPIRY_DATE = '20991231';
OPEN MASTER KEY DECRYPTION BY PASSWORD = 'wrong';
OPEN MASTER KEY DECRYPTION BY PASSWORD = 'key';
DROP MASTER KEY;
CREATE CERTIFICATE junk FROM BINARY = 0x0102;
SELECT subject, pvt_key_encryption_type, YEAR(expiry_date) FROM sys.certificates;
--> error 15581
--> error 15313
--> error 15580
--> error 15208
--> depot | MK | 2099
USE shop;
CREATE QUEUE replies;
CREATE SERVICE orders ON QUEUE replies;
CREATE USER depot WITHOUT LOGIN;
GO
CREATE PROCEDURE post @text varchar(9) AS
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE orders TO SERVICE 'stock';
SEND ON CONVERSATION @h (@text);
GO
CREATE PROCEDURE why AS
WAITFOR DELAY '00:00:05';
SELECT transmission_status FROM sys.transmission_queue;
GO
-- The binding also applies to a dialog that was begun before it.
ALTER DATABASE depot SET DISABLE_BROKER;
EXEC post 'first';
CREATE REMOTE SERVICE BINDING bond TO SERVICE 'stock' WITH USER = depot;
CREATE REMOTE SERVICE BINDING twin TO SERVICE 'stock' WITH USER = depot;
CREATE REMOTE SERVICE BINDING odd TO SERVICE 'other' WITH USER = db_owner;
ALTER DATABASE depot SET ENABLE_BROKER;
EXEC why;
--> error 9619
--> error 28083
--> ...user owns no certificate...
USE depot;
DECLARE @der varchar(max) = CONVERT(varchar(max), CERTENCODED(CERT_ID('own')), 1);
USE shop;
EXEC ('CREATE CERTIFICATE theirs AUTHORIZATION depot FROM BINARY = ' + @der);
EXEC why;
CREATE MASTER KEY;
CREATE CERTIFICATE own WITH SUBJECT = 'shop';
EXEC why;
--> ...owner has no active certificate...
--> ...lacks a copy...
DECLARE @der varchar(max) = CONVERT(varchar(max), CERTENCODED(CERT_ID('own')), 1);
USE depot;
GRANT SEND ON SERVICE::stock TO shop;
ALTER AUTHORIZATION ON CERTIFICATE::own TO shop;
EXEC ('CREATE CERTIFICATE theirs AUTHORIZATION shop FROM BINARY = ' + @der);
EXEC shop.dbo.why;
ALTER AUTHORIZATION ON CERTIFICATE::own TO dbo;
WAITFOR (RECEIVE CAST(message_body AS varchar(9)) FROM inbox);
--> ...lacks CONTROL...
--> first
-- An anonymous initiator is `public`.
USE shop;
ALTER REMOTE SERVICE BINDING bond WITH ANONYMOUS = ON;
EXEC post 'second';
WAITFOR (RECEIVE CAST(message_body AS nvarchar(999)) FROM replies);
USE depot;
GRANT SEND ON SERVICE::stock TO public;
EXEC shop.dbo.post 'third';
WAITFOR (RECEIVE CAST(message_body AS varchar(9)) FROM inbox);
--> ...<Code>-8494</Code>...
--> third
