-- ODBC's SQLPrimaryKeys for a table type.
CREATE PROCEDURE sys.sp_table_type_pkeys
    @table_name sysname, @table_owner sysname = NULL, @table_qualifier sysname = NULL
AS
IF @table_qualifier <> DB_NAME() BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;

SELECT DB_NAME() AS TABLE_QUALIFIER, SCHEMA_NAME(t.schema_id) AS TABLE_OWNER, t.name AS TABLE_NAME,
    COL_NAME(k.object_id, k.column_id) AS COLUMN_NAME, CAST(k.key_ordinal AS int) AS KEY_SEQ, i.name AS PK_NAME
FROM sys.table_types t
JOIN sys.indexes i ON i.object_id = t.type_table_object_id AND i.is_primary_key = 1
JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
WHERE t.name = ISNULL(@table_name, t.name) AND (@table_owner IS NULL OR t.schema_id = SCHEMA_ID(@table_owner))
ORDER BY TABLE_OWNER, TABLE_NAME, KEY_SEQ;
