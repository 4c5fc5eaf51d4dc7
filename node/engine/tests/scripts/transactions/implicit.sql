CREATE TABLE t (n int);
SET IMPLICIT_TRANSACTIONS ON;
SELECT @@TRANCOUNT;
INSERT t VALUES (1);
INSERT t VALUES (2);
SELECT @@TRANCOUNT;
ROLLBACK;
SELECT COUNT(*), @@TRANCOUNT FROM t;
COMMIT;
BEGIN TRAN;
SELECT @@TRANCOUNT;
ROLLBACK;
--> 0
--> 1
--> 0 | 1
--> 2

-- A call that opens one is not unbalanced.
EXEC sp_executesql N'INSERT t VALUES (3)';
IF @@TRANCOUNT > 0 COMMIT TRAN;
--: on other
SELECT n FROM t;
--> 3

--: on main
DECLARE @kept TABLE (n int);
INSERT @kept VALUES (1);
PRINT @@TRANCOUNT; COMMIT;
DECLARE @n int = (SELECT n FROM @kept);
PRINT @@TRANCOUNT; COMMIT;
DECLARE each CURSOR LOCAL FOR SELECT 1;
PRINT @@TRANCOUNT; COMMIT;
SELECT @n = COUNT(*) FROM STRING_SPLIT('a b', ' ') CROSS JOIN OPENJSON('[1]');
WITH one AS (SELECT 1 AS n) SELECT @n = n FROM one;
PRINT @@TRANCOUNT;
SET IMPLICIT_TRANSACTIONS OFF;
--> print 1
--> print 1
--> print 1
--> print 0

-- A statement that writes counts a level of its own, unless it writes to a variable.
DECLARE @seen TABLE (count int, state int);
INSERT @seen VALUES (@@TRANCOUNT, XACT_STATE());
SELECT * FROM @seen;
UPDATE t SET n = 10 * @@TRANCOUNT + XACT_STATE() OUTPUT inserted.n;
BEGIN TRAN; BEGIN TRAN;
UPDATE t SET n = @@TRANCOUNT OUTPUT inserted.n;
ROLLBACK;
--> 0 | 1
--> 21
--> 3

CREATE FUNCTION no_time() RETURNS varchar(8) AS BEGIN RETURN '00:00:00' END
GO

-- A function opens one from a query or a wait, and not from a plain assignment.
SET IMPLICIT_TRANSACTIONS ON;
DECLARE @time varchar(8);
SELECT @time = dbo.no_time();
PRINT @@TRANCOUNT;
SELECT TOP (1) @time = dbo.no_time();
PRINT @@TRANCOUNT; COMMIT;
SELECT @time = MAX(dbo.no_time());
PRINT @@TRANCOUNT; COMMIT;
WAITFOR DELAY dbo.no_time();
PRINT @@TRANCOUNT; COMMIT;
SET IMPLICIT_TRANSACTIONS OFF;
--> print 0
--> print 1
--> print 1
--> print 1
