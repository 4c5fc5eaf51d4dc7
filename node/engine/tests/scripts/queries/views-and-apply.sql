CREATE DATABASE shop
GO
USE shop
CREATE TABLE items (id int, tags varchar(20))
INSERT items VALUES (1, 'a,,b'), (2, NULL), (3, 'c')
GO
CREATE VIEW tagged (item, list) AS SELECT id, tags FROM items WHERE tags IS NOT NULL
GO
CREATE FUNCTION above (@least int = 2) RETURNS TABLE AS
RETURN WITH kept AS (SELECT id FROM items WHERE id > @least) SELECT id FROM kept
GO
-- Names in a module belong to its own database.
USE master
SELECT list FROM shop.dbo.tagged WHERE item = 3
SELECT id FROM shop.dbo.above(DEFAULT)
USE shop
--> c
--> 3

SELECT i.id, a.id FROM items i OUTER APPLY dbo.above(i.id) a ORDER BY 1, 2
--> 1 | 2
--> 1 | 3
--> 2 | 3
--> 3 | NULL

SELECT id, value, ordinal FROM items CROSS APPLY STRING_SPLIT(tags, ',', 1) ORDER BY id, ordinal
--> 1 | a | 1
--> 1 |  | 2
--> 1 | b | 3
--> 3 | c | 1

SELECT i.id, n.id FROM items i CROSS APPLY (SELECT TOP 1 id FROM items WHERE id > i.id ORDER BY id) n ORDER BY 1
--> 1 | 2
--> 2 | 3

SELECT * FROM STRING_SPLIT('a', ',,')
--> error 214
SELECT * FROM dbo.above()
--> error 313
SELECT * FROM dbo.above
--> error 216

CREATE VIEW again AS SELECT item FROM tagged
GO
ALTER VIEW tagged AS SELECT item FROM again
GO
SELECT * FROM again
--> error 217
