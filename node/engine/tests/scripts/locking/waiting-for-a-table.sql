-- Whoever waits for a table lock holds nothing of the table, so its holder can still alter it.
CREATE TABLE t (i int);
INSERT t VALUES (1);
GO
BEGIN TRAN;
UPDATE t SET i = 2;
--: on reader
SELECT i FROM t WITH (TABLOCK, HOLDLOCK);
--: blocks
--: on writer
INSERT t WITH (TABLOCKX) (i) VALUES (3);
--: blocks
--: on hasty
SELECT i FROM t WITH (TABLOCKX, NOWAIT);
--> error 1222
--: on main
ALTER TABLE t ADD j int;
SELECT COUNT(j) FROM t;
--> 0
--: cancel reader
--> cancelled
--: on main
COMMIT;
--: resume writer
SELECT SUM(i) FROM t;
--> 5
