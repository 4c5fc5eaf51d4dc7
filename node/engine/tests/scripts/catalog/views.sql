CREATE DATABASE store;
GO
USE store;
GO
CREATE SCHEMA shop;
GO
CREATE TABLE shop.customers (id int IDENTITY(10, 5) CONSTRAINT pk_customers PRIMARY KEY, name nvarchar(40) NOT NULL);
CREATE TABLE shop.orders (
    customer int CONSTRAINT fk_customer REFERENCES shop.customers ON DELETE CASCADE,
    price decimal(9, 2) CONSTRAINT ck_price CHECK (price > 0),
    placed datetime CONSTRAINT df_placed DEFAULT GETDATE(),
    doubled AS price * 2);
CREATE UNIQUE INDEX by_time ON shop.orders (placed DESC) INCLUDE (price);
INSERT shop.customers VALUES ('a'), ('b');
CREATE QUEUE shop.inbox;
CREATE SERVICE s ON QUEUE shop.inbox ([DEFAULT]);
CREATE MASTER KEY ENCRYPTION BY PASSWORD = 'Long enough 1';
GO
CREATE PROCEDURE shop.p @n int, @text varchar(7) OUTPUT AS RETURN
GO
CREATE FUNCTION shop.f (@n int) RETURNS bigint WITH ENCRYPTION BEGIN RETURN @n END
GO
CREATE VIEW shop.v (who) AS SELECT name FROM customers
GO
CREATE TRIGGER audit ON shop.orders AFTER INSERT AS RETURN
GO

SELECT name, RTRIM(type), type_desc, OBJECT_NAME(parent_object_id) FROM sys.objects
WHERE schema_id = SCHEMA_ID('shop') ORDER BY name;
--> audit | TR | SQL_TRIGGER | orders
--> ck_price | C | CHECK_CONSTRAINT | orders
--> customers | U | USER_TABLE | NULL
--> df_placed | D | DEFAULT_CONSTRAINT | orders
--> f | FN | SQL_SCALAR_FUNCTION | NULL
--> fk_customer | F | FOREIGN_KEY_CONSTRAINT | orders
--> inbox | SQ | SERVICE_QUEUE | NULL
--> orders | U | USER_TABLE | NULL
--> p | P | SQL_STORED_PROCEDURE | NULL
--> pk_customers | PK | PRIMARY_KEY_CONSTRAINT | customers
--> v | V | VIEW | NULL

SELECT schema_id FROM sys.schemas WHERE name IN ('dbo', 'sys', 'db_owner') ORDER BY 1;
SELECT SCHEMA_OWNER FROM INFORMATION_SCHEMA.SCHEMATA WHERE SCHEMA_NAME = 'shop';
SELECT symmetric_key_id FROM sys.symmetric_keys WHERE name = '##MS_DatabaseMasterKey##';
SELECT name FROM dbo.sysobjects WHERE id = OBJECT_ID('[shop].[p]') AND OBJECTPROPERTY(id, 'IsProcedure') = 1;
SELECT dbid FROM master..sysdatabases WHERE name = 'msdb';
SELECT is_ms_shipped FROM sys.all_objects WHERE object_id = OBJECT_ID('sys.service_queues', 'V');
--> 1
--> 4
--> 16384
--> dbo
--> 101
--> p
--> 4
--> 1

SELECT c.name, t.name, c.max_length, c.is_identity FROM sys.columns c JOIN sys.types t ON t.user_type_id = c.user_type_id
WHERE c.object_id = OBJECT_ID('shop.customers') ORDER BY c.column_id;
SELECT seed_value, increment_value, last_value FROM sys.identity_columns;
SELECT name, is_persisted FROM sys.computed_columns;
SELECT COLUMN_NAME, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, IS_NULLABLE FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = 'v';
SELECT TABLE_NAME, TABLE_TYPE FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = 'shop' ORDER BY 1;
--> id | int | 4 | 1
--> name | nvarchar | 80 | 0
--> 10 | 5 | 15
--> doubled | 0
--> who | nvarchar | 40 | NO
--> customers | BASE TABLE
--> orders | BASE TABLE
--> v | VIEW

SELECT name, type_desc, is_unique FROM sys.indexes WHERE object_id = OBJECT_ID('shop.orders') ORDER BY index_id;
SELECT COL_NAME(object_id, column_id), key_ordinal, is_descending_key, is_included_column FROM sys.index_columns
WHERE object_id = OBJECT_ID('shop.orders') ORDER BY index_column_id;
SELECT name, unique_index_id FROM sys.key_constraints;
SELECT k.delete_referential_action_desc, COL_NAME(c.parent_object_id, c.parent_column_id),
       COL_NAME(c.referenced_object_id, c.referenced_column_id)
FROM sys.foreign_keys k JOIN sys.foreign_key_columns c ON c.constraint_object_id = k.object_id;
SELECT name, parent_column_id FROM sys.check_constraints;
SELECT name, parent_column_id FROM sys.default_constraints;
--> NULL | HEAP | 0
--> by_time | NONCLUSTERED | 1
--> placed | 1 | 1 | 0
--> price | 0 | 0 | 1
--> pk_customers | 1
--> CASCADE | customer | id
--> ck_price | 2
--> df_placed | 3

SELECT p.name, a.name, TYPE_NAME(a.user_type_id), a.is_output
FROM sys.procedures p JOIN sys.parameters a ON a.object_id = p.object_id ORDER BY a.parameter_id;
SELECT ROUTINE_NAME, ROUTINE_TYPE, DATA_TYPE, ROUTINE_DEFINITION FROM INFORMATION_SCHEMA.ROUTINES ORDER BY 1;
SELECT m.definition FROM sys.views v JOIN sys.sql_modules m ON m.object_id = v.object_id;
SELECT name, OBJECT_SCHEMA_NAME(object_id), OBJECT_NAME(parent_id), is_disabled FROM sys.triggers;
--> p | @n | int | 0
--> p | @text | varchar | 1
--> f | FUNCTION | bigint | NULL
--> p | PROCEDURE | NULL | ...CREATE PROCEDURE shop.p...
--> ...CREATE VIEW shop.v...
--> audit | shop | orders | 0

DECLARE @orders int = OBJECT_ID('shop.orders', 'U');
SELECT OBJECT_ID('shop.orders', 'P'), OBJECT_ID('orders'), SCHEMA_NAME(), SCHEMA_ID('none'), TYPE_ID('sysname');
SELECT COL_LENGTH('shop.customers', 'name'), COL_LENGTH('shop.customers', 'none'), COLUMNPROPERTY(@orders, 'price', 'Scale'),
       INDEXPROPERTY(@orders, 'by_time', 'IsUnique'), OBJECTPROPERTY(@orders, 'TableHasPrimaryKey'), OBJECTPROPERTY(0, 'IsTable');
--> NULL | NULL | dbo | NULL | 256
--> 80 | NULL | 2 | 1 | 0 | NULL

-- The depth of a queue, and the rows of a table.
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE s TO SERVICE 's';
SEND ON CONVERSATION @h;
SEND ON CONVERSATION @h;
SEND ON CONVERSATION @h;
GO
SELECT q.name, p.rows FROM sys.objects o JOIN sys.partitions p ON p.object_id = o.object_id
JOIN sys.objects q ON q.object_id = o.parent_object_id WHERE p.index_id = 1 AND q.is_ms_shipped = 0;
SELECT s.row_count FROM sys.internal_tables t JOIN sys.dm_db_partition_stats s ON s.object_id = t.object_id
WHERE t.parent_id = OBJECT_ID('shop.inbox') AND s.index_id = 1;
SELECT SUM(rows) FROM sys.partitions WHERE object_id = OBJECT_ID('shop.customers') AND index_id < 2;
--> inbox | 3
--> 3
--> 2

CREATE TYPE shop.code FROM varchar(5) NOT NULL;
CREATE TYPE shop.lines AS TABLE (quantity int);
GO
CREATE TABLE coded (c shop.code);
SELECT name, system_type_id, is_nullable, is_table_type FROM sys.types WHERE is_user_defined = 1 ORDER BY name;
SELECT c.name FROM sys.table_types t JOIN sys.columns c ON c.object_id = t.type_table_object_id
WHERE t.user_type_id = TYPE_ID('shop.lines');
SELECT DATA_TYPE, DOMAIN_SCHEMA, DOMAIN_NAME FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = 'coded';
--> code | 167 | 0 | 0
--> lines | 243 | 0 | 1
--> quantity
--> varchar | shop | code

-- Every view's values fit the columns that it declares.
DECLARE @copies nvarchar(max) = N'';
SELECT @copies += CONCAT('SELECT * INTO copy_of_', SCHEMA_NAME(schema_id), name, ' FROM ', SCHEMA_NAME(schema_id), '.', name, ';')
FROM sys.system_objects;
EXEC (@copies);
SELECT COUNT(*) FROM copy_of_sysprocedures;
--> 1

-- Drivers look a temporary table up in tempdb before they load it. Other sessions see only the global ones.
CREATE TABLE #draft (id int IDENTITY, body nvarchar(9)); CREATE TABLE ##board (n int); INSERT #draft VALUES ('a');
SELECT name, TYPE_NAME(system_type_id), is_identity FROM tempdb.sys.columns WHERE object_id = OBJECT_ID('tempdb..#draft');
SELECT rows FROM tempdb.sys.partitions WHERE object_id = OBJECT_ID('tempdb..#draft');
--> id | int | 1
--> body | nvarchar | 0
--> 1
--: on stranger
SELECT name FROM tempdb.sys.tables;
--> ##board
