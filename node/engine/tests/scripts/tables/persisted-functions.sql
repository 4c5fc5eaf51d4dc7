-- A stored column may call only a function that is bound to the schema and depends on its arguments alone.
CREATE TABLE rates (n int);
GO
CREATE FUNCTION twice (@n int) RETURNS int WITH SCHEMABINDING AS BEGIN RETURN 2 * ABS(@n); END
GO
CREATE FUNCTION loose (@n int) RETURNS int AS BEGIN RETURN @n; END
GO
CREATE FUNCTION timed (@n int) RETURNS int WITH SCHEMABINDING AS BEGIN RETURN @n + YEAR(GETDATE()); END
GO
CREATE FUNCTION rated (@n int) RETURNS int WITH SCHEMABINDING AS BEGIN RETURN (SELECT MAX(n) FROM dbo.rates); END
GO
CREATE FUNCTION indirect (@n int) RETURNS int WITH SCHEMABINDING AS BEGIN RETURN dbo.timed(@n); END
GO
CREATE TABLE t (n int, m AS dbo.loose(n) PERSISTED);
--> error 4936
CREATE TABLE t (n int, m AS dbo.rated(n) PERSISTED);
--> error 4936
CREATE TABLE t (n int, m AS dbo.indirect(n) PERSISTED);
--> error 4936
CREATE TABLE t (n int, m AS dbo.twice(n) PERSISTED);
INSERT t VALUES (4);
SELECT m FROM t;
--> 8
