CREATE PROC p @n int AS
CREATE TABLE #t (n int PRIMARY KEY)
INSERT #t VALUES (@n)
EXEC ('INSERT #t SELECT n + 1 FROM #t')
WAITFOR DELAY '00:00:01'
SELECT SUM(n) FROM #t
GO
EXEC p 1
--: blocks
--: on other
EXEC p 10
SELECT OBJECT_ID('tempdb..#t')
--> 21
--> NULL
--: resume main
--> 3
--: on main
SELECT 'outer' AS word INTO #t
EXEC p 2
SELECT word FROM #t
--> 5
--> outer
BEGIN TRAN DROP TABLE #t CREATE TABLE #u (n int) ROLLBACK
SELECT COUNT(*), OBJECT_ID('tempdb..#u') FROM #t
CREATE TABLE ##g (n int)
--> 1 | NULL
--: on other
INSERT ##g VALUES (1)
SELECT n FROM ##g
SELECT * FROM #t
--> 1
--> error 208
--: drop main
SELECT OBJECT_ID('tempdb..##g')
CREATE TABLE ##g (n int)
--> NULL
--: restart
--: on main
SELECT OBJECT_ID('tempdb..##g')
--> NULL
