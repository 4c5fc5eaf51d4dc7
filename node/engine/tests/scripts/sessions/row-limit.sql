-- SET ROWCOUNT stops queries, changes and RECEIVE after so many rows. A function is not affected.
CREATE TABLE t (n int PRIMARY KEY);
CREATE ROUTE here WITH ADDRESS = 'LOCAL'; CREATE QUEUE q; CREATE SERVICE s ON QUEUE q ([DEFAULT]);
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE s TO SERVICE 's';
SEND ON CONVERSATION @h (0x01); SEND ON CONVERSATION @h (0x02); SEND ON CONVERSATION @h (0x03);
GO
CREATE FUNCTION three() RETURNS @r TABLE (n int) AS BEGIN INSERT @r VALUES (1), (2), (3); RETURN; END
GO
DECLARE @limit int = 2;
SET ROWCOUNT @limit;
INSERT t VALUES (1), (2), (3);
SELECT n INTO #two FROM dbo.three();
SELECT COUNT(*), (SELECT COUNT(*) FROM t), (SELECT COUNT(*) FROM #two) FROM dbo.three();
WAITFOR (RECEIVE message_body FROM q);
--> 3 | 2 | 2
--> 0x01
--> 0x02
SET ROWCOUNT 1;
SELECT n FROM t ORDER BY n DESC;
UPDATE t SET n += 10;
DELETE t;
SET ROWCOUNT 0;
SELECT n FROM t;
RECEIVE message_body FROM q;
--> 2
--> 11
--> 0x03
SET ROWCOUNT -1;
--> error 507
