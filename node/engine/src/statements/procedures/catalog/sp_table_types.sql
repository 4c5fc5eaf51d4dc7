-- ODBC's SQLTables, when the scope of names is that of table types.
CREATE PROCEDURE sys.sp_table_types
    @table_name nvarchar(384) = NULL, @table_owner nvarchar(384) = NULL, @table_qualifier sysname = NULL,
    @table_type varchar(100) = NULL, @fUsePattern bit = 1
AS
IF @table_qualifier NOT IN (DB_NAME(), '') BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;

SELECT DB_NAME() AS TABLE_QUALIFIER, s.name AS TABLE_OWNER, t.name AS TABLE_NAME,
    CAST('TABLE TYPE' AS varchar(32)) AS TABLE_TYPE, CAST(NULL AS varchar(254)) AS REMARKS
FROM sys.table_types t
JOIN sys.schemas s ON s.schema_id = t.schema_id
WHERE t.name LIKE ISNULL(@table_name, '%') AND s.name LIKE ISNULL(@table_owner, '%')
    AND (@table_qualifier IS NULL OR @table_qualifier <> '')
ORDER BY TABLE_OWNER, TABLE_NAME;
