CREATE TYPE code FROM varchar(3) NOT NULL
CREATE TYPE dbo.codes AS TABLE (c code PRIMARY KEY)
GO
CREATE PROC p @c code AS
DECLARE @list dbo.codes
INSERT @list VALUES (@c)
SELECT c FROM @list
GO
--: restart
EXEC p 'abcdef'
DECLARE @list codes
INSERT @list VALUES ('a'), ('A')
DROP TYPE code
--> abc
--> error 2627
--> error 3732
DROP PROC p
DROP TYPE codes
DROP TYPE code
DROP TYPE code
--> error 218
DECLARE @c code
--> error 2715
