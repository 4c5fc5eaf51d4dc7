-- What Management Studio writes around a database.
CREATE DATABASE [Shop] CONTAINMENT = NONE ON PRIMARY (NAME = N'Shop', FILENAME = N'C:\Shop.mdf', SIZE = 8192KB)
WITH CATALOG_COLLATION = DATABASE_DEFAULT, LEDGER = OFF
GO
IF (1 = FULLTEXTSERVICEPROPERTY('IsFullTextInstalled')) EXEC [Shop].[dbo].[sp_fulltext_database] @action = 'enable'
EXEC sys.sp_db_vardecimal_storage_format N'Shop', N'ON'
EXEC msdb.dbo.sp_delete_database_backuphistory @database_name = N'Shop'
SELECT @@MICROSOFTVERSION / 0x01000000, log_reuse_wait_desc, is_auto_close_on FROM sys.databases WHERE name = 'Shop'
--> 16 | NOTHING | 0
CREATE DATABASE Books WITH LEDGER = ON
--> error 40517

SELECT @@OPTIONS & 16384, @@OPTIONS & 32;
SET XACT_ABORT ON;
SELECT @@OPTIONS & 16384;
SET XACT_ABORT OFF;
--> 0 | 32
--> 16384

SET DEADLOCK_PRIORITY LOW;
SET DEADLOCK_PRIORITY -10;
--> ...stays NORMAL...
--> ...stays NORMAL...

CREATE TABLE parent (a int, b int, n int CONSTRAINT positive CHECK (n > 0), CONSTRAINT pk PRIMARY KEY (b, a));
CREATE TABLE child (x int, y varchar(5), z int, CONSTRAINT fk FOREIGN KEY (z, x) REFERENCES parent (b, a));
GO
CREATE PROCEDURE work @in nvarchar(7), @out int OUTPUT AS RETURN
GO
CREATE TRIGGER audit ON child AFTER INSERT, DELETE AS RETURN
GO
EXEC sp_recompile 'dbo.work';
EXEC sp_recompile 'nothing';
--> error 15165

SELECT CONSTRAINT_NAME, TABLE_NAME, CONSTRAINT_TYPE FROM INFORMATION_SCHEMA.TABLE_CONSTRAINTS ORDER BY 1;
--> fk | child | FOREIGN KEY
--> pk | parent | PRIMARY KEY
--> positive | parent | CHECK
SELECT CONSTRAINT_NAME, ORDINAL_POSITION, COLUMN_NAME FROM INFORMATION_SCHEMA.KEY_COLUMN_USAGE ORDER BY 1, 2;
--> fk | 1 | z
--> fk | 2 | x
--> pk | 1 | b
--> pk | 2 | a
SELECT TABLE_NAME, COLUMN_NAME FROM INFORMATION_SCHEMA.CONSTRAINT_COLUMN_USAGE WHERE CONSTRAINT_NAME = 'positive';
--> parent | n
SELECT PARAMETER_NAME, PARAMETER_MODE, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH
FROM INFORMATION_SCHEMA.PARAMETERS WHERE SPECIFIC_NAME = 'work' ORDER BY ORDINAL_POSITION;
--> @in | IN | nvarchar | 7
--> @out | INOUT | int | NULL
SELECT type, type_desc FROM sys.trigger_events WHERE object_id = OBJECT_ID('audit') ORDER BY type;
--> 1 | INSERT
--> 3 | DELETE
SELECT colid, xtype, length, isnullable FROM dbo.syscolumns WHERE id = OBJECT_ID('child') AND name = 'y';
--> 2 | 167 | 5 | 1

SELECT * FROM master..spt_values;
--> error 40517
SELECT * FROM GENERATE_SERIES(1, 2);
--> error 40517
SELECT master.dbo.fn_varbintohexstr(0x01);
--> error 40517
