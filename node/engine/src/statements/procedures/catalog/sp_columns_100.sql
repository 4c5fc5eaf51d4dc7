-- ODBC's SQLColumns and JDBC's getColumns.
-- A @NameScope of 1 asks for table types, and 3 for sparse columns, of which there are none.
CREATE PROCEDURE sys.sp_columns_100
    @table_name nvarchar(384), @table_owner nvarchar(384) = NULL, @table_qualifier sysname = NULL,
    @column_name nvarchar(384) = NULL, @NameScope int = 0, @ODBCVer int = 2, @fUsePattern bit = 1
AS
IF @table_qualifier <> DB_NAME() BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;
IF @table_owner IS NULL AND @NameScope <> 1 SET @table_owner = OBJECT_SCHEMA_NAME(OBJECT_ID(QUOTENAME(@table_name)));
DECLARE @no_name sysname;

SELECT DB_NAME() AS TABLE_QUALIFIER, s.name AS TABLE_OWNER, o.name AS TABLE_NAME, c.name AS COLUMN_NAME, t.DATA_TYPE,
    CAST(ISNULL(TYPE_NAME(c.user_type_id), TYPE_NAME(c.system_type_id))
        + CASE WHEN c.is_identity = 0 OR c.user_type_id > 255 THEN '' WHEN t.DATA_TYPE = 3 THEN '() identity'
            ELSE ' identity' END AS sysname) AS TYPE_NAME,
    t.COLUMN_SIZE AS [PRECISION], t.BUFFER_LENGTH AS LENGTH, t.DECIMAL_DIGITS AS SCALE, t.NUM_PREC_RADIX AS RADIX,
    CAST(c.is_nullable AS smallint) AS NULLABLE, CAST(NULL AS varchar(254)) AS REMARKS,
    CAST(OBJECT_DEFINITION(c.default_object_id) AS nvarchar(4000)) AS COLUMN_DEF,
    t.SQL_DATA_TYPE, t.SQL_DATETIME_SUB, t.CHAR_OCTET_LENGTH,
    COLUMNPROPERTY(c.object_id, c.name, 'ordinal') AS ORDINAL_POSITION,
    CAST(IIF(c.is_nullable = 1, 'YES', 'NO') AS varchar(254)) AS IS_NULLABLE,
    CAST(0 AS smallint) AS SS_IS_SPARSE, CAST(0 AS smallint) AS SS_IS_COLUMN_SET,
    CAST(c.is_computed AS smallint) AS SS_IS_COMPUTED, CAST(c.is_identity AS smallint) AS SS_IS_IDENTITY,
    @no_name AS SS_UDT_CATALOG_NAME, @no_name AS SS_UDT_SCHEMA_NAME, @no_name AS SS_UDT_ASSEMBLY_TYPE_NAME,
    @no_name AS SS_XML_SCHEMACOLLECTION_CATALOG_NAME, @no_name AS SS_XML_SCHEMACOLLECTION_SCHEMA_NAME,
    @no_name AS SS_XML_SCHEMACOLLECTION_NAME, t.SS_DATA_TYPE
FROM (
    SELECT object_id, schema_id, name FROM sys.all_objects WHERE @NameScope IN (0, 2) AND type IN ('U', 'V', 'IF', 'TF')
    UNION ALL
    SELECT type_table_object_id, schema_id, name FROM sys.table_types WHERE @NameScope = 1
) o
JOIN sys.schemas s ON s.schema_id = o.schema_id
JOIN sys.all_columns c ON c.object_id = o.object_id
CROSS APPLY sys.fn_odbc_type(c.system_type_id, c.max_length, c.precision, c.scale, @ODBCVer) t
WHERE (@table_name IS NULL OR o.name = @table_name OR @fUsePattern = 1 AND o.name LIKE @table_name)
    AND (@table_owner IS NULL OR s.name = @table_owner OR @fUsePattern = 1 AND s.name LIKE @table_owner)
    AND (@column_name IS NULL OR c.name = @column_name OR @fUsePattern = 1 AND c.name LIKE @column_name)
ORDER BY TABLE_OWNER, TABLE_NAME, ORDINAL_POSITION;
