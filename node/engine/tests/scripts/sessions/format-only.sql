-- Under FMTONLY every branch gives its columns, and nothing is read, changed or waited for.
CREATE TABLE t (id int IDENTITY PRIMARY KEY, n int);
INSERT t VALUES (5);
CREATE QUEUE q;
GO
CREATE PROCEDURE p AS DELETE t; IF 1 = 0 SELECT n FROM t ELSE SELECT id FROM t; WHILE 1 = 1 PRINT 'never';
GO
--: show columns
SET FMTONLY ON;
EXEC p;
WAITFOR (RECEIVE priority FROM q);
EXEC sp_rename 't', 'u';
DROP TABLE t;
SET FMTONLY OFF;
SELECT n FROM t;
--> columns n int
--> columns id int not null
--> columns priority tinyint not null
--> columns n int
--> 5

-- It shows no columns to one who may not read them.
CREATE USER clerk WITHOUT LOGIN;
GO
EXECUTE AS USER = 'clerk'; SET FMTONLY ON; SELECT * FROM t; SET FMTONLY OFF; REVERT;
--> error 229

-- An assignment neither fails nor draws a number.
CREATE SEQUENCE s START WITH 1;
GO
SET FMTONLY ON; DECLARE @n int = 0; SET @n = 1 / @n; SET @n = NEXT VALUE FOR s; SET FMTONLY OFF;
SELECT NEXT VALUE FOR s;
--> columns bigint not null
--> 1
