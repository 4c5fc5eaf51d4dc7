CREATE TABLE T (Id int PRIMARY KEY, Name char(1), C int);
INSERT T VALUES (1, 'a', 0), (2, 'b', 0);
GO
-- A plain reader does not wait. A writer does, and finds the row again although its key has changed.
BEGIN TRAN; UPDATE T SET C += 1, Id = 9 WHERE Name = 'a';
--: on other
SELECT Id, C FROM T WHERE Name = 'a';
--> 1 | 0
SET LOCK_TIMEOUT 50; DELETE T WHERE Id = 1; SET LOCK_TIMEOUT -1;
DELETE T WITH (NOWAIT) WHERE Id = 1;
--> error 1222
--> error 1222
UPDATE x SET C = y.C + 1 FROM T AS x JOIN T AS y ON y.Id = x.Id WHERE x.Name = 'a';
SELECT Id, C FROM T WHERE Name = 'a';
--: blocks
--: on main
COMMIT;
--: resume other
--> 9 | 2
-- A row that no longer fits is neither changed nor kept locked.
--: on main
BEGIN TRAN; UPDATE T SET Name = 'z' WHERE Id = 2;
--: on other
BEGIN TRAN; DELETE T WHERE Name = 'b'; SELECT @@ROWCOUNT;
--: blocks
--: on main
COMMIT;
--: resume other
--> 0
--: on main
UPDATE T WITH (NOWAIT) SET C = 5 WHERE Id = 2;
-- A deadlock has one victim.
BEGIN TRAN; UPDATE T SET C = 100 WHERE Id = 2;
--: on other
UPDATE T SET C = 200 WHERE Id = 9;
GO
UPDATE T SET C = 200 WHERE Id = 2; COMMIT; SELECT SUM(C) FROM T;
--: blocks
--: on main
UPDATE T SET C = 100 WHERE Id = 9;
--> error 1205
--: resume other
--> 400
-- So has one over a row and a conversation group.
--: on main
CREATE QUEUE Q; CREATE SERVICE S ON QUEUE Q ([DEFAULT]);
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE S TO SERVICE 'S' WITH ENCRYPTION = OFF;
BEGIN TRAN; SEND ON CONVERSATION @h;
--: on other
DECLARE @h uniqueidentifier = (SELECT conversation_handle FROM sys.conversation_endpoints);
BEGIN TRAN; DELETE T WHERE Id = 2; SEND ON CONVERSATION @h; COMMIT; SELECT COUNT(*) FROM T;
--: blocks
--: on main
DELETE T WHERE Id = 2;
--> error 1205
--: resume other
--> 1
