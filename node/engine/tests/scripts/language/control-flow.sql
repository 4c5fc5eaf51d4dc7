DECLARE @i int = 0;
WHILE 1 = 1
BEGIN
    SET @i += 1;
    IF @i = 2 CONTINUE;
    IF @i > 4 BREAK;
    DECLARE @j int = 0;
    WHILE 1 = 1 BEGIN SET @j += 1; IF @j = @i BREAK; END
    IF @j = 1 PRINT 'one' ELSE IF @j = 3 PRINT 'three' ELSE PRINT @j;
END
RETURN;
PRINT 'never';
--> print one
--> print three
--> print 4

-- Unknown is not true, and neither is its negation.
IF NULL = 1 PRINT 'a' ELSE PRINT 'b';
IF NOT NULL = 1 PRINT 'c' ELSE PRINT 'd';
PRINT NULL;
PRINT 0x0AFF;
--> print b
--> print d
--> print
--> print 0x0AFF

DECLARE @start datetime2 = SYSUTCDATETIME(), @span varchar(12) = '00:00:01.500';
WAITFOR DELAY '00:01';
WAITFOR DELAY @span;
SELECT DATEDIFF(millisecond, @start, SYSUTCDATETIME()) / 100, YEAR(GETUTCDATE());
--> 615 | 2030

DECLARE @start datetime = GETDATE();
DECLARE @then datetime = DATEADD(second, 30, @start);
WAITFOR TIME @then;
SELECT DATEDIFF(second, @start, GETDATE());
--> 30

WAITFOR DELAY 'soon';
--> error 148
