CREATE TABLE t (n int);
GO
--: show session
BEGIN TRAN; BEGIN TRAN;
INSERT t VALUES (1);
COMMIT;
SELECT @@TRANCOUNT;
ROLLBACK;
SELECT @@TRANCOUNT, COUNT(*) FROM t;
--> began
--> 1
--> rolled back
--> 0 | 0
--: show

DECLARE @point varchar(9) = 'point';
BEGIN TRAN whole;
INSERT t VALUES (1);
SAVE TRAN point;
INSERT t VALUES (2);
SAVE TRAN @point;
INSERT t VALUES (3);
CREATE TABLE undone (n int);
ROLLBACK TRAN point;
SELECT SUM(n), OBJECT_ID('undone'), @@TRANCOUNT FROM t;
ROLLBACK TRAN POINT;
ROLLBACK TRAN whole;
SELECT COUNT(*), @@TRANCOUNT FROM t;
--> 3 | NULL | 1
--> error 6401
--> 0 | 0

COMMIT;
ROLLBACK;
SAVE TRAN point;
--> error 3902
--> error 3903
--> error 628

EXEC sp_executesql N'BEGIN TRAN';
EXEC sp_executesql N'COMMIT; BEGIN TRAN';
SELECT @@TRANCOUNT;
ROLLBACK;
--> error 266
--> 1
