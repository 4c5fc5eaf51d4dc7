RAISERROR ('This is %s %d, 100%%.', 10, 1, N'number', 5);
RAISERROR ('<%*.*s> <%7.3s> <%-5s>', 0, 1, 7, 3, 'abcde', 'abcde', 'ab') WITH NOWAIT;
RAISERROR ('%05d %+d %#x %X %o %u %.3i %I64d', 1, 1, -42, 7, 255, 255, 8, -1, 5, 6);
RAISERROR ('%s %d', 1, 1, NULL);
SELECT @@ERROR;
RAISERROR ('noted', 1, 1) WITH SETERROR;
SELECT @@ERROR;
--> print This is number 5, 100%.
--> print <    abc> <    abc> <ab   >
--> print -0042 +7 0xff FF 10 4294967295 005 6
--> print (null) (null)
--> 0
--> print noted
--> 50000

DECLARE @when datetime = 0;
RAISERROR ('reported', 16, 1);
SELECT @@ERROR;
RAISERROR ('%d', 16, 1, 'text');
RAISERROR ('%z', 16, 1);
RAISERROR ('%s', 16, 1, @when);
RAISERROR ('grave', 19, 1);
RAISERROR ('grave', 19, 1) WITH LOG;
RAISERROR (50000, 16, 1);
RAISERROR (60000, 16, 1);
--> error 50000 | reported
--> 50000
--> error 2786
--> error 2787
--> error 2748
--> error 2754
--> error 50000 | grave
--> error 2732
--> error 18054

DECLARE @long varchar(max) = REPLICATE('x', 3000);
BEGIN TRY
    RAISERROR ('only a message', 10, 1);
    RAISERROR (@long, 16, 1);
END TRY
BEGIN CATCH
    SELECT LEN(ERROR_MESSAGE()), RIGHT(ERROR_MESSAGE(), 4);
END CATCH;
--> print only a message
--> 2047 | x...

BEGIN TRANSACTION;
BEGIN TRY RAISERROR ('fatal', 20, 1) WITH LOG; END TRY BEGIN CATCH PRINT 'never'; END CATCH;
--> error 50000 | fatal
SELECT @@TRANCOUNT;
THROW 49999, 'too low', 1;
--> 0
--> error 35100

-- THROW ends every call, and leaves the transaction open.
BEGIN TRANSACTION;
EXEC ('THROW 51000, ''50%% done'', 1');
PRINT 'never';
--> error 51000 | 50% done
SELECT XACT_STATE();
ROLLBACK;
--> 1

-- NOWAIT sends what is buffered, and so does a wait that has something to show.
CREATE QUEUE Quiet;
--: show flush
RAISERROR ('now', 0, 1) WITH NOWAIT;
RAISERROR ('now too', 16, 1) WITH NOWAIT;
WAITFOR DELAY '00:00:01';
PRINT 'delay';
WAITFOR DELAY '00:00:01';
PRINT 'receive';
WAITFOR (RECEIVE status FROM Quiet), TIMEOUT 10;
--> print now
--> flush
--> error 50000
--> flush
--> print delay
--> flush
--> print receive
--> flush
