CREATE TABLE old (id int CONSTRAINT pk_old PRIMARY KEY, a int, b int CHECK (b > 0));
CREATE TABLE taken (n int);
INSERT old VALUES (1, 2, 3);
GO
EXEC sp_rename 'dbo.old', 'new';
EXEC sp_rename 'dbo.new.a', 'c', 'COLUMN';
EXEC sp_rename 'pk_old', 'pk_new';
--> ...old name...
--> ...old name...
--> ...old name...

SELECT c, OBJECT_ID('old') FROM new;
SELECT i.name, k.name FROM sys.indexes i JOIN sys.key_constraints k ON k.parent_object_id = i.object_id;
--> 2 | NULL
--> pk_new | pk_new

BEGIN TRAN;
EXEC sp_rename 'new.pk_new', 'pk_undone', 'INDEX';
SELECT name FROM sys.key_constraints;
ROLLBACK;
SELECT name FROM sys.key_constraints;
--> ...old name...
--> pk_undone
--> pk_new

EXEC sp_rename 'new', 'taken';
EXEC sp_rename 'old', 'other';
EXEC sp_rename 'new.b', 'd', 'COLUMN';
--> error 15335
--> error 15248
--> error 15336
