-- ODBC's SQLSpecialColumns, and JDBC's getBestRowIdentifier ('R': the key that best tells the rows apart) and
-- getVersionColumns ('V': the rowversion). A @nullable of 'O' rules out keys that allow NULL.
CREATE PROCEDURE sys.sp_special_columns
    @table_name sysname, @table_owner sysname = NULL, @table_qualifier sysname = NULL, @col_type char(1) = 'R',
    @scope char(1) = 'T', @nullable char(1) = 'U', @ODBCVer int = 2
AS
IF @col_type NOT IN ('R', 'V') OR @scope NOT IN ('C', 'T') OR @nullable NOT IN ('O', 'U')
    BEGIN RAISERROR (15251, 16, 1); RETURN 1; END;
IF @table_qualifier <> DB_NAME() BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;
DECLARE @table int = OBJECT_ID(ISNULL(QUOTENAME(@table_owner) + '.', '') + QUOTENAME(@table_name));
DECLARE @index int = (
    SELECT TOP (1) i.index_id FROM sys.indexes i
    WHERE i.object_id = @table AND i.is_unique = 1 AND i.has_filter = 0 AND NOT EXISTS (
        SELECT * FROM sys.index_columns k
        WHERE @nullable = 'O' AND k.object_id = @table AND k.index_id = i.index_id AND k.key_ordinal > 0
            AND COLUMNPROPERTY(@table, COL_NAME(@table, k.column_id), 'AllowsNull') = 1)
    ORDER BY i.is_primary_key DESC, i.index_id);

SELECT CAST(IIF(@col_type = 'V', NULL, IIF(@scope = 'C', 0, 1)) AS smallint) AS SCOPE, c.name AS COLUMN_NAME,
    t.DATA_TYPE,
    CAST(ISNULL(TYPE_NAME(c.user_type_id), TYPE_NAME(c.system_type_id))
        + CASE WHEN c.is_identity = 0 OR c.user_type_id > 255 THEN '' WHEN t.DATA_TYPE = 3 THEN '() identity'
            ELSE ' identity' END AS sysname) AS TYPE_NAME,
    t.COLUMN_SIZE AS [PRECISION], t.BUFFER_LENGTH AS LENGTH, t.DECIMAL_DIGITS AS SCALE,
    CAST(1 AS smallint) AS PSEUDO_COLUMN
FROM sys.columns c
LEFT JOIN sys.index_columns k ON k.object_id = @table AND k.index_id = @index AND k.column_id = c.column_id
CROSS APPLY sys.fn_odbc_type(c.system_type_id, c.max_length, c.precision, c.scale, @ODBCVer) t
WHERE c.object_id = @table
    AND (@col_type = 'R' AND k.key_ordinal > 0 OR @col_type = 'V' AND c.system_type_id = TYPE_ID('timestamp'))
ORDER BY k.key_ordinal;
