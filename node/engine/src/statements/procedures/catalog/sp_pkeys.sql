-- ODBC's SQLPrimaryKeys and JDBC's getPrimaryKeys.
CREATE PROCEDURE sys.sp_pkeys @table_name sysname, @table_owner sysname = NULL, @table_qualifier sysname = NULL
AS
IF @table_qualifier <> DB_NAME() BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;
DECLARE @table int = OBJECT_ID(ISNULL(QUOTENAME(@table_owner) + '.', '') + QUOTENAME(@table_name));

SELECT DB_NAME() AS TABLE_QUALIFIER, OBJECT_SCHEMA_NAME(@table) AS TABLE_OWNER, OBJECT_NAME(@table) AS TABLE_NAME,
    COL_NAME(@table, k.column_id) AS COLUMN_NAME, CAST(k.key_ordinal AS smallint) AS KEY_SEQ, i.name AS PK_NAME
FROM sys.indexes i
JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
WHERE i.object_id = @table AND i.is_primary_key = 1
ORDER BY KEY_SEQ;
