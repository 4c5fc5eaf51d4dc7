CREATE TABLE t (n int NOT NULL);
GO
-- These end their statement, and undo only its writes.
BEGIN TRAN;
INSERT t VALUES (1);
INSERT t VALUES (2), (NULL);
SELECT @@ERROR, @@TRANCOUNT;
SELECT @@ERROR;
INSERT t SELECT 6 / n FROM (VALUES (2), (0)) v (n);
EXEC missing;
COMMIT;
SELECT n FROM t;
--> error 515 at line 3
--> 515 | 1
--> 0
--> error 8134 at line 6
--> error 2812 at line 7
--> 1

-- A missing object ends its scope, and leaves the transaction open.
BEGIN TRAN;
EXEC ('SELECT * FROM missing; PRINT ''never''');
PRINT 'the caller goes on';
SELECT * FROM missing;
PRINT 'never';
--> error 208
--> print the caller goes on
--> error 208 at line 4

-- A failed conversion ends every scope, and the transaction.
INSERT t VALUES (3);
SELECT @@TRANCOUNT;
EXEC ('SELECT CAST(''x'' AS int)');
PRINT 'never';
--> 1
--> error 245
SELECT @@TRANCOUNT, COUNT(*) FROM t;
--> 0 | 1

SET XACT_ABORT ON;
BEGIN TRAN;
INSERT t VALUES (4);
SELECT 1 / 0;
PRINT 'never';
--> error 8134
SELECT @@TRANCOUNT, COUNT(*) FROM t;
--> 0 | 1

PRINT 'never';
SELECT 1 +;
--> error 102 at line 2
