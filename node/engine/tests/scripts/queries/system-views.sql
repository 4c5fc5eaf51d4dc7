CREATE TABLE a (id int NOT NULL, label nvarchar(10));
CREATE TABLE msdb.dbo.b (price decimal(9, 2));
GO
SELECT name, max_length, is_nullable FROM sys.columns WHERE object_id = OBJECT_ID('a') ORDER BY column_id;
--> id | 4 | 0
--> label | 20 | 1

SELECT t.name, (SELECT COUNT(*) FROM sys.columns c WHERE c.object_id = t.object_id) FROM sys.tables t;
SELECT t.name, c.scale FROM msdb.sys.tables t JOIN msdb.sys.columns c ON c.object_id = t.object_id;
SELECT COUNT(*) FROM sys.tables WHERE type = 'U' AND name = 'A';
--> a | 2
--> b | 2
--> 1

INSERT sys.tables DEFAULT VALUES;
--> error 259
