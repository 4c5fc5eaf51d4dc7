CREATE DATABASE d;
GO
USE d;
CREATE USER clerk WITHOUT LOGIN;
CREATE TYPE sizes AS TABLE (size int, place tinyint PRIMARY KEY);
CREATE TABLE ships (id int IDENTITY CONSTRAINT ship_key PRIMARY KEY, version rowversion);
CREATE TABLE crates (ship int NOT NULL CONSTRAINT aboard REFERENCES ships ON DELETE CASCADE,
    label nvarchar(20) NULL, price decimal(6, 2) NOT NULL DEFAULT 5, packed datetime2(3) NULL);
CREATE UNIQUE INDEX by_label ON crates (label, price DESC) INCLUDE (packed);
INSERT ships DEFAULT VALUES;
GO
CREATE VIEW labels AS
SELECT label FROM crates;
GO
CREATE PROCEDURE weigh @label varchar(9), @sizes sizes READONLY, @weight decimal(5, 1) OUTPUT AS RETURN;
GO
CREATE FUNCTION half (@n bigint) RETURNS bit AS BEGIN RETURN 0; END;
GO

-- Tables, by pattern, by kind and by database.
EXEC sp_tables NULL, 'dbo';
--> d | dbo | crates | TABLE | NULL
--> d | dbo | ships | TABLE | NULL
--> d | dbo | labels | VIEW | NULL
EXEC sp_tables '%s', 'dbo', 'd', '''SYSTEM TABLE'', ''VIEW''';
EXEC sp_tables 's%', 'dbo', @fUsePattern = 0;
EXEC master.sys.sp_tableswc 's%', 'dbo', '_';
EXEC sp_tables '', '', '', '%';
--> d | dbo | labels | VIEW | NULL
--> d | dbo | ships | TABLE | NULL
--> NULL | NULL | NULL | SYSTEM TABLE | NULL
--> NULL | NULL | NULL | TABLE | NULL
--> NULL | NULL | NULL | VIEW | NULL
EXEC sp_tables @table_qualifier = 'master';
--> error 15250

-- Columns. A timestamp is of type 11 in ODBC 2, and of type 93 in ODBC 3.
EXEC sp_columns crates;
--> d | dbo | crates | ship | 4 | int | 10 | 4 | 0 | 10 | 0 | NULL | NULL | 4 | NULL | NULL | 1 | NO | 56
--> d | dbo | crates | label | -9 | nvarchar | 20 | 40 | NULL | NULL | 1 | NULL | NULL | -9 | NULL | 40 | 2 | YES | 39
--> d | dbo | crates | price | 3 | decimal | 6 | 8 | 2 | 10 | 0 | NULL | ...5... | 3 | NULL | NULL | 3 | NO | 55
--> d | dbo | crates | packed | 11 | datetime2 | 23 | 16 | 3 | NULL | 1 | NULL | NULL | 9 | 3 | NULL | 4 | YES | 0
EXEC sp_columns crates, @column_name = 'pa%', @ODBCVer = 3;
EXEC sp_columns_100 ships, @column_name = id;
EXEC sp_columns_managed @Table = 'labels';
EXEC sp_tablecollations_100 '[dbo].[labels]';
--> d | dbo | crates | packed | 93 | datetime2 | 23 | 16 | 3 | NULL | 1 | NULL | NULL | 9 | 3 | NULL | 4 | YES | 0
--> d | dbo | ships | id | 4 | int identity | 10 | 4 | 0 | 10 | 0 | NULL | NULL | 4 | NULL | NULL | 1 | NO | 0 | 0 | 0 | 1 | NULL | NULL | NULL | NULL | NULL | NULL | 56
--> d | dbo | labels | label | 1 | NULL | YES | nvarchar | 20 | 40 | NULL | NULL | NULL | NULL | NULL | NULL | UNICODE | NULL | 0 | 0 | 0
--> 1 | label | 0x0904D00034 | SQL_Latin1_General_CP1_CI_AS

-- Keys. The rule 0 is CASCADE, and 1 is NO ACTION.
EXEC sp_pkeys ships;
EXEC sp_fkeys ships;
EXEC sp_fkeys @fktable_name = crates, @fktable_owner = dbo;
EXEC sp_fkeys crates;
--> d | dbo | ships | id | 1 | ship_key
--> d | dbo | ships | id | d | dbo | crates | ship | 1 | 1 | 0 | aboard | ship_key | 7
--> d | dbo | ships | id | d | dbo | crates | ship | 1 | 1 | 0 | aboard | ship_key | 7
EXEC sp_fkeys;
--> error 15252
EXEC sp_special_columns ships;
EXEC sp_special_columns ships, @col_type = 'V';
EXEC sp_special_columns crates, @scope = 'C';
EXEC sp_special_columns crates, @nullable = 'O';
--> 1 | id | 4 | int identity | 10 | 4 | 0 | 1
--> NULL | version | -2 | timestamp | 8 | 8 | NULL | 1
--> 0 | label | -9 | nvarchar | 20 | 40 | NULL | 1
--> 0 | price | 3 | decimal | 6 | 8 | 2 | 1

-- Indexes. The first row is about the table, and its rows are counted only on request.
EXEC sp_statistics crates;
EXEC sp_statistics ships, @accuracy = 'E';
--> d | dbo | crates | NULL | NULL | NULL | 0 | NULL | NULL | NULL | NULL | NULL | NULL
--> d | dbo | crates | 0 | crates | by_label | 3 | 1 | label | A | NULL | NULL | NULL
--> d | dbo | crates | 0 | crates | by_label | 3 | 2 | price | D | NULL | NULL | NULL
--> d | dbo | ships | NULL | NULL | NULL | 0 | NULL | NULL | NULL | 1 | NULL | NULL
--> d | dbo | ships | 0 | ships | ship_key | 1 | 1 | id | A | 1 | NULL | NULL
EXEC sp_indexes_managed;
EXEC sp_indexcolumns_managed @Table = ships;
--> d | dbo | by_label | d | dbo | crates | by_label | NONCLUSTERED
--> d | dbo | ship_key | d | dbo | ships | ship_key | CLUSTERED
--> d | dbo | ship_key | d | dbo | ships | id | 1 | 56 | ship_key

-- Procedures and functions, and their parameters in the terms of ODBC and of SqlClient.
EXEC sp_stored_procedures NULL, dbo;
EXEC sp_sproc_columns half;
EXEC sp_sproc_columns 'weigh;1', @column_name = '@w%';
--> d | dbo | half;0 | -1 | -1 | -1 | NULL | 2
--> d | dbo | weigh;1 | -1 | -1 | -1 | NULL | 2
--> d | dbo | half;0 | @RETURN_VALUE | 5 | -7 | bit | 1 | 1 | NULL | NULL | 1 | NULL | NULL | -7 | NULL | NULL | 0 | YES | ? | ? | ? | ? | ? | ? | ? | ? | ?
--> d | dbo | half;0 | @n | 1 | -5 | bigint | 19 | 8 | 0 | 10 | 1 | NULL | NULL | -5 | NULL | NULL | 1 | YES | ? | ? | ? | ? | ? | ? | ? | ? | ?
--> d | dbo | weigh;1 | @weight | 2 | 3 | decimal | 5 | 7 | 1 | 10 | 1 | NULL | NULL | 3 | NULL | NULL | 3 | YES | ? | ? | ? | ? | ? | ? | ? | ? | ?
EXEC sp_procedure_params_100_managed weigh;
--> @RETURN_VALUE | 4 | 8 | NULL | 10 | NULL | NULL | NULL | int | NULL | NULL | NULL | NULL
--> @label | 1 | 22 | 9 | NULL | NULL | NULL | NULL | varchar | NULL | NULL | NULL | NULL
--> @sizes | 1 | 30 | NULL | NULL | NULL | d | dbo | sizes | NULL | NULL | NULL | NULL
--> @weight | 2 | 5 | NULL | 5 | 1 | NULL | NULL | decimal | NULL | NULL | NULL | NULL
EXEC sp_table_types;
EXEC sp_table_type_pkeys sizes;
EXEC sp_table_type_columns_100 sizes, @column_name = place;
--> d | dbo | sizes | TABLE TYPE | NULL
--> d | dbo | sizes | place | 1 | ?
--> d | dbo | sizes | place | -6 | tinyint | 3 | 1 | 0 | 10 | 0 | NULL | NULL | -6 | NULL | NULL | 2 | NO | 0 | 0 | 0 | 0 | NULL | NULL | NULL | NULL | NULL | NULL | 48

-- A text comes a line to a row.
CREATE TABLE #lines (place int IDENTITY, line nvarchar(255));
INSERT #lines EXEC sp_helptext labels;
SELECT TRIM(NCHAR(10) FROM line) FROM #lines ORDER BY place;
--> CREATE VIEW labels AS
--> SELECT label FROM crates;
EXEC sp_helptext ships;
EXEC sp_helptext nothing;
--> error 15197
--> error 15009

-- The node.
EXEC sp_databases;
EXEC sp_server_info 13;
EXEC sp_who sa;
EXEC sp_who2 active;
EXEC sp_who nobody;
--> d | NULL | NULL
--> master | NULL | NULL
--> msdb | NULL | NULL
--> tempdb | NULL | NULL
--> 13 | TABLE_LENGTH | 128
--> ? | 0 | ...runn... | sa | ? | ...0... | d | ? | 0
--> ? | ...RUNN... | sa | ? | ? | d | ? | NULL | NULL | ? | ? | ? | ?
--> error 15007

-- Permissions. The owner has them all.
GRANT SELECT ON labels TO clerk;
EXEC sp_table_privileges labels;
EXEC sp_column_privileges labels;
--> d | dbo | labels | dbo | dbo | DELETE | YES
--> d | dbo | labels | dbo | dbo | INSERT | YES
--> d | dbo | labels | dbo | dbo | REFERENCES | YES
--> d | dbo | labels | dbo | clerk | SELECT | NO
--> d | dbo | labels | dbo | dbo | SELECT | YES
--> d | dbo | labels | dbo | dbo | UPDATE | YES
--> d | dbo | labels | label | dbo | dbo | INSERT | YES
--> d | dbo | labels | label | dbo | dbo | REFERENCES | YES
--> d | dbo | labels | label | dbo | clerk | SELECT | NO
--> d | dbo | labels | label | dbo | dbo | SELECT | YES
--> d | dbo | labels | label | dbo | dbo | UPDATE | YES

-- A user sees only what it has rights on, and the right to use an object does not show its text.
GRANT EXECUTE ON half TO clerk;
EXECUTE AS USER = 'clerk';
GO
EXEC sp_tables NULL, dbo;
EXEC sp_columns '%', dbo;
EXEC sp_stored_procedures NULL, dbo;
EXEC sp_helptext labels;
EXEC sp_helptext weigh;
--> d | dbo | labels | VIEW | NULL
--> d | dbo | labels | label | -9 | nvarchar | 20 | 40 | NULL | NULL | 1 | NULL | NULL | -9 | NULL | 40 | 1 | YES | 39
--> d | dbo | half;0 | -1 | -1 | -1 | NULL | 2
--> error 15197
--> error 15009
EXEC sp_columns_100 crates; EXEC sp_columns_managed @Table = crates; EXEC sp_tablecollations_100 crates;
EXEC sp_pkeys ships; EXEC sp_fkeys ships; EXEC sp_special_columns ships; EXEC sp_statistics ships, @accuracy = 'E';
EXEC sp_indexes_managed; EXEC sp_indexcolumns_managed; EXEC sp_table_privileges ships; EXEC sp_column_privileges ships;
EXEC sp_sproc_columns weigh; EXEC sp_procedure_params_100_managed weigh;
EXEC sp_table_types; EXEC sp_table_type_pkeys sizes; EXEC sp_table_type_columns_100 sizes;
GO
REVERT;
