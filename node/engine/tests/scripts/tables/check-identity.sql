-- RESEED gives the next row the value itself if the table has had no rows, and otherwise the one after it.
CREATE TABLE t (id int IDENTITY (1, 5), n int);
GO
DBCC CHECKIDENT (t, RESEED, 10) WITH NO_INFOMSGS;
INSERT t VALUES (1);
DBCC CHECKIDENT ('dbo.t', RESEED, 0) WITH NO_INFOMSGS;
INSERT t VALUES (2);
SELECT id FROM t ORDER BY n;
--> 10
--> 5

-- Without a value it catches up with the column, unless NORESEED says only to look.
DBCC CHECKIDENT ('[t]', NORESEED);
SELECT IDENT_CURRENT('t');
DECLARE @name sysname = 't';
DBCC CHECKIDENT (@name) WITH NO_INFOMSGS;
SELECT IDENT_CURRENT('t');
--> print The last identity value was 5, and the column has reached 10.
--> 5
--> 10

CREATE TABLE plain (n int); CREATE USER clerk WITHOUT LOGIN; GRANT INSERT ON t TO clerk;
GO
DBCC CHECKIDENT (plain);
DBCC CHECKIDENT (missing);
EXECUTE AS USER = 'clerk'; DBCC CHECKIDENT (t, RESEED, 1); REVERT;
--> error 7997
--> error 2501
--> error 15151
DBCC SHRINKFILE (1);
--> error 40517
