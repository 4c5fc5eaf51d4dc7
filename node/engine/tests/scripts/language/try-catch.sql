BEGIN TRY
    PRINT 'before';
    SELECT 1 / 0;
    PRINT 'never';
END TRY
BEGIN CATCH
    SELECT @@ERROR, ERROR_NUMBER(), ERROR_SEVERITY(), ERROR_STATE(), ERROR_LINE(), ERROR_PROCEDURE();
END CATCH;
SELECT @@ERROR, @@ROWCOUNT, ERROR_NUMBER(), ERROR_MESSAGE();
--> print before
--> 8134 | 8134 | 16 | 1 | 3 | NULL
--> 0 | 0 | NULL | NULL

-- Each CATCH block keeps its own error, which calls from it see too.
BEGIN TRY
    THROW 50001, 'outer', 7;
END TRY
BEGIN CATCH
    BEGIN TRY
        SELECT ERROR_MESSAGE();
        RAISERROR ('inner', 11, 2);
    END TRY
    BEGIN CATCH
        SELECT ERROR_MESSAGE(), ERROR_SEVERITY();
    END CATCH;
    EXEC ('SELECT ERROR_NUMBER(), ERROR_STATE()');
    THROW;
END CATCH;
PRINT 'never';
--> outer
--> inner | 11
--> 50001 | 7
--> error 50001 at line 2

-- An error in a CATCH block goes to the TRY around it.
BEGIN TRY
    BEGIN TRY SELECT 1 / 0; END TRY BEGIN CATCH SELECT CAST('x' AS int); END CATCH;
END TRY
BEGIN CATCH
    SELECT ERROR_NUMBER();
END CATCH;
--> 245

-- Only a caller catches a missing table or a syntax error.
BEGIN TRY EXEC ('BEGIN TRY SELECT * FROM Missing END TRY BEGIN CATCH PRINT 1 END CATCH'); END TRY
BEGIN CATCH SELECT ERROR_NUMBER(), @@NESTLEVEL; END CATCH;
BEGIN TRY EXEC ('SELECT 1 +'); END TRY BEGIN CATCH SELECT ERROR_NUMBER(); END CATCH;
BEGIN TRY SELECT * FROM Missing; END TRY BEGIN CATCH PRINT 'never'; END CATCH;
--> 208 | 0
--> 102
--> error 208

-- Jumping out of a TRY block leaves it.
DECLARE @n int = 0;
again:
BEGIN TRY
    SET @n += 1;
    IF @n < 3 SELECT 1 / 0;
    GOTO Done;
END TRY
BEGIN CATCH
    GOTO again;
END CATCH;
done:
SELECT @n, ERROR_NUMBER();
SELECT 1 / 0;
--> 3 | NULL
--> error 8134

for_ever: GOTO for_ever;
--: spins
--: cancel main
--> cancelled

-- No TRY catches a cancel.
BEGIN TRY WAITFOR DELAY '01:00'; END TRY BEGIN CATCH PRINT 'never'; END CATCH;
--: blocks
--: cancel main
--> cancelled
