CREATE TABLE t (n int);
BEGIN TRAN;
INSERT t VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9), (10);
EXEC ('USE msdb; WAITFOR DELAY ''01:00''');
PRINT 'never';
--: blocks
--: cancel main
--> cancelled
SELECT @@TRANCOUNT, DB_NAME(), COUNT(*) FROM t;
--> 1 | master | 10

-- An endless loop stalls nobody.
WHILE 1 = 1 CONTINUE;
--: spins
--: on other
SELECT 'served';
--> served
--: cancel main
--> cancelled

-- Nor does a huge statement, and its cancel undoes just that statement.
--: on main
INSERT t SELECT a.n FROM t a, t b, t c, t d, t e, t f, t g, t h, t i, t j;
--: spins
--: cancel main
--> cancelled
COMMIT;
SELECT COUNT(*) FROM t;
--> 10
