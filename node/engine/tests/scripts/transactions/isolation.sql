CREATE TABLE t (n int);
BEGIN TRAN;
INSERT t VALUES (1);
CREATE TABLE private (n int);

-- Readers do not wait, and see only what is committed.
--: on other
SELECT COUNT(*), OBJECT_ID('private') FROM t;
--> 0 | NULL
SET LOCK_TIMEOUT 50;
DROP TABLE t;
SET LOCK_TIMEOUT -1;
--> error 1222
BEGIN TRAN;
DROP TABLE t;
CREATE TABLE t (word varchar(5));
--: blocks
--: drop main
--: resume other

-- A writer that waited for DDL writes to the table as it then is.
--: on writer
INSERT t VALUES ('07');
--: blocks
--: on other
COMMIT;
--: resume writer
SELECT word, OBJECT_ID('private') FROM t;
--> 07 | NULL

-- Of two that wait for each other, one is rolled back.
CREATE TABLE u (n int);
BEGIN TRAN;
INSERT t VALUES ('a');
--: on writer
BEGIN TRAN;
INSERT u VALUES (1);
DROP TABLE t;
--: blocks
--: on other
DROP TABLE u;
--> error 1205
--: resume writer

--: restart
SELECT COUNT(*), (SELECT COUNT(*) FROM u) FROM t;
--> 1 | 0
