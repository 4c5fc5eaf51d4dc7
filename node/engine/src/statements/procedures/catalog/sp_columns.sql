-- Scripts, jTDS and FreeTDS. They count on this order of parameters and on 19 columns, unlike those of sp_columns_100.
CREATE PROCEDURE sys.sp_columns
    @table_name nvarchar(384), @table_owner nvarchar(384) = NULL, @table_qualifier sysname = NULL,
    @column_name nvarchar(384) = NULL, @ODBCVer int = 2, @fUsePattern bit = 1
AS
IF @table_qualifier <> DB_NAME() BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;
IF @table_owner IS NULL SET @table_owner = OBJECT_SCHEMA_NAME(OBJECT_ID(QUOTENAME(@table_name)));

SELECT DB_NAME() AS TABLE_QUALIFIER, s.name AS TABLE_OWNER, o.name AS TABLE_NAME, c.name AS COLUMN_NAME, t.DATA_TYPE,
    CAST(ISNULL(TYPE_NAME(c.user_type_id), TYPE_NAME(c.system_type_id))
        + CASE WHEN c.is_identity = 0 OR c.user_type_id > 255 THEN '' WHEN t.DATA_TYPE = 3 THEN '() identity'
            ELSE ' identity' END AS sysname) AS TYPE_NAME,
    t.COLUMN_SIZE AS [PRECISION], t.BUFFER_LENGTH AS LENGTH, t.DECIMAL_DIGITS AS SCALE, t.NUM_PREC_RADIX AS RADIX,
    CAST(c.is_nullable AS smallint) AS NULLABLE, CAST(NULL AS varchar(254)) AS REMARKS,
    CAST(OBJECT_DEFINITION(c.default_object_id) AS nvarchar(4000)) AS COLUMN_DEF,
    t.SQL_DATA_TYPE, t.SQL_DATETIME_SUB, t.CHAR_OCTET_LENGTH,
    COLUMNPROPERTY(c.object_id, c.name, 'ordinal') AS ORDINAL_POSITION,
    CAST(IIF(c.is_nullable = 1, 'YES', 'NO') AS varchar(254)) AS IS_NULLABLE, t.SS_DATA_TYPE
FROM sys.all_objects o
JOIN sys.schemas s ON s.schema_id = o.schema_id
JOIN sys.all_columns c ON c.object_id = o.object_id
CROSS APPLY sys.fn_odbc_type(c.system_type_id, c.max_length, c.precision, c.scale, @ODBCVer) t
WHERE o.type IN ('U', 'V', 'IF', 'TF')
    AND (@table_name IS NULL OR o.name = @table_name OR @fUsePattern = 1 AND o.name LIKE @table_name)
    AND (@table_owner IS NULL OR s.name = @table_owner OR @fUsePattern = 1 AND s.name LIKE @table_owner)
    AND (@column_name IS NULL OR c.name = @column_name OR @fUsePattern = 1 AND c.name LIKE @column_name)
ORDER BY TABLE_OWNER, TABLE_NAME, ORDINAL_POSITION;
