-- It chooses as of its start, and checks again an endpoint that was used while it waited.
CREATE ROUTE here WITH ADDRESS = 'LOCAL';
CREATE QUEUE asker_q;
CREATE QUEUE worker_q;
CREATE SERVICE asker ON QUEUE asker_q;
CREATE SERVICE worker ON QUEUE worker_q ([DEFAULT]);
CREATE TABLE kept (h uniqueidentifier);
GO
CREATE PROCEDURE post @text varchar(20) AS
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE asker TO SERVICE 'worker';
SEND ON CONVERSATION @h (@text);
DELETE kept;
INSERT kept VALUES (@h);
GO
DECLARE @n int = 0;
WHILE @n < 300 BEGIN EXEC post 'job'; SET @n += 1; END
BEGIN TRAN;
END CONVERSATIONS WHERE state = 'CO' WITH CLEANUP;
ROLLBACK;
IF 1 = 1 BEGIN END CONVERSATIONS WHERE state = 'CO' AND far_service IN (SELECT name FROM sys.services) END
SELECT @@ROWCOUNT;
END CONVERSATIONS WHERE 1 = 1;
SELECT @@ROWCOUNT;
END CONVERSATIONS WHERE 1 = 1 WITH CLEANUP;
SELECT @@ROWCOUNT;
--> 600
--> 0
--> 300
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE asker TO SERVICE 'worker';
BEGIN TRAN;
SEND ON CONVERSATION @h ('in time');
--: on sweeper
END CONVERSATIONS WHERE state = 'SO' WITH CLEANUP;
SELECT @@ROWCOUNT;
--: blocks
--: on main
COMMIT;
--: resume sweeper
--> 0
--: on main
CREATE USER clerk WITHOUT LOGIN;
EXECUTE AS USER = 'clerk';
END CONVERSATIONS WHERE 1 = 1;
EXEC duologue.diagnose;
--> error 15247
--> error 300
