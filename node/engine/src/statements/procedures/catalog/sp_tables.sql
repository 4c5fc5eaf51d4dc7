-- ODBC's SQLTables and JDBC's getTables. A lone '%' beside empty names lists the databases, schemas or table types.
CREATE PROCEDURE sys.sp_tables
    @table_name nvarchar(384) = NULL, @table_owner nvarchar(384) = NULL, @table_qualifier sysname = NULL,
    @table_type varchar(100) = NULL, @fUsePattern bit = 1
AS
DECLARE @listed varchar(9) = CASE
    WHEN @table_name = '' AND @table_owner = '' AND @table_qualifier = '%' THEN 'databases'
    WHEN @table_name = '' AND @table_owner = '%' AND @table_qualifier = '' THEN 'schemas'
    WHEN @table_name = '' AND @table_owner = '' AND @table_qualifier = '' AND @table_type = '%' THEN 'types'
    ELSE 'tables' END;
IF @listed = 'tables' AND @table_qualifier NOT IN (DB_NAME(), '') BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;

SELECT TABLE_QUALIFIER, TABLE_OWNER, TABLE_NAME, CAST(kind AS varchar(32)) AS TABLE_TYPE,
    CAST(NULL AS varchar(254)) AS REMARKS
FROM (
    SELECT DB_NAME(), s.name, o.name, k.kind
    FROM sys.all_objects o
    JOIN sys.schemas s ON s.schema_id = o.schema_id
    JOIN (VALUES ('U', 'TABLE'), ('V', 'VIEW')) k (type, kind) ON k.type = o.type
    WHERE @listed = 'tables' AND (@table_qualifier IS NULL OR @table_qualifier <> '')
        AND (@table_name IS NULL OR o.name = @table_name OR @fUsePattern = 1 AND o.name LIKE @table_name)
        AND (@table_owner IS NULL OR s.name = @table_owner OR @fUsePattern = 1 AND s.name LIKE @table_owner)
        AND (ISNULL(@table_type, '') = ''
            OR EXISTS (SELECT * FROM STRING_SPLIT(@table_type, ',') WHERE TRIM(''' ' FROM value) IN (k.kind, '%')))
    UNION ALL
    SELECT name, NULL, NULL, NULL FROM sys.databases WHERE @listed = 'databases'
    UNION ALL
    SELECT NULL, name, NULL, NULL FROM sys.schemas
    WHERE @listed = 'schemas' AND schema_id IN (SELECT schema_id FROM sys.all_objects WHERE type IN ('U', 'V'))
    UNION ALL
    SELECT NULL, NULL, NULL, kind FROM (VALUES ('SYSTEM TABLE'), ('TABLE'), ('VIEW')) k (kind) WHERE @listed = 'types'
) found (TABLE_QUALIFIER, TABLE_OWNER, TABLE_NAME, kind)
ORDER BY TABLE_TYPE, TABLE_QUALIFIER, TABLE_OWNER, TABLE_NAME;
