CREATE DATABASE shop;
CREATE DATABASE vault;
GO
USE vault;
CREATE TABLE gold (grams int);
USE shop;
CREATE USER clerk WITHOUT LOGIN;
CREATE USER maker WITHOUT LOGIN;
CREATE TABLE wages (amount int);
INSERT wages VALUES (7);
CREATE QUEUE q;
CREATE SERVICE s ON QUEUE q ([DEFAULT]);
GO
CREATE SCHEMA works AUTHORIZATION maker;
GO
CREATE VIEW works.peep AS SELECT amount FROM dbo.wages;
GO
CREATE PROCEDURE total AS SELECT SUM(amount) FROM wages;
GO
CREATE PROCEDURE dynamic AS EXEC ('SELECT amount FROM wages');
GO
CREATE PROCEDURE abroad AS SELECT COUNT(*) FROM vault.dbo.gold;
GO
CREATE PROCEDURE post AS
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE s TO SERVICE 's';
SEND ON CONVERSATION @h ('hello');
GO
GRANT EXECUTE ON SCHEMA::dbo TO clerk;
GRANT SELECT ON works.peep TO clerk;
DENY SELECT ON wages TO clerk;
EXECUTE AS USER = 'clerk';
GO
-- One owner all along: not even DENY is looked at.
EXEC total;
EXEC post;
--> 7
-- Dynamic SQL, another owner and another database each break the chain.
EXEC dynamic;
SELECT * FROM works.peep;
EXEC abroad;
--> error 229
--> error 229
--> error 916
REVERT;
SELECT CAST(message_body AS varchar(9)) FROM q;
ALTER AUTHORIZATION ON wages TO maker;
EXECUTE AS USER = 'clerk';
SELECT * FROM works.peep;
EXEC total;
--> hello
--> 7
--> error 229
-- An owner needs no grant, and a change of owner has dropped the DENY.
REVERT;
SELECT COUNT(*) FROM sys.database_permissions WHERE major_id = OBJECT_ID('wages');
EXECUTE AS USER = 'maker';
UPDATE wages SET amount += 1;
GRANT SELECT ON wages TO clerk WITH GRANT OPTION;
REVERT;
CREATE USER friend WITHOUT LOGIN;
EXECUTE AS USER = 'clerk';
GRANT SELECT ON wages TO friend;
GRANT UPDATE ON wages TO friend;
REVERT;
REVOKE SELECT ON wages FROM clerk;
REVOKE SELECT ON wages FROM clerk CASCADE;
EXECUTE AS USER = 'friend';
SELECT * FROM wages;
--> 0
--> error 15151
--> error 4611
--> error 229
