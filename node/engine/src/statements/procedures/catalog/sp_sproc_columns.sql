-- ODBC's SQLProcedureColumns, and JDBC's getProcedureColumns, getFunctionColumns and named parameters of a call.
-- COLUMN_TYPE is 1 for input, 2 for OUTPUT, 3 for a function's table and 5 for a return value.
CREATE PROCEDURE sys.sp_sproc_columns
    @procedure_name nvarchar(390) = NULL, @procedure_owner nvarchar(384) = NULL, @procedure_qualifier sysname = NULL,
    @column_name nvarchar(384) = NULL, @ODBCVer int = 2, @fUsePattern bit = 1
AS
IF @procedure_qualifier NOT IN (DB_NAME(), '') BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;
IF @procedure_name LIKE '%;[01]' SET @procedure_name = LEFT(@procedure_name, LEN(@procedure_name) - 2);
IF @procedure_owner IS NULL SET @procedure_owner = OBJECT_SCHEMA_NAME(OBJECT_ID(QUOTENAME(@procedure_name)));
DECLARE @no_name sysname;

SELECT DB_NAME() AS PROCEDURE_QUALIFIER, s.name AS PROCEDURE_OWNER,
    CAST(o.name + IIF(o.type = 'P', ';1', ';0') AS nvarchar(134)) AS PROCEDURE_NAME, p.name AS COLUMN_NAME,
    CAST(p.kind AS smallint) AS COLUMN_TYPE, t.DATA_TYPE,
    COALESCE(TYPE_NAME(p.user_type_id), TYPE_NAME(p.system_type_id), 'table') AS TYPE_NAME,
    t.COLUMN_SIZE AS [PRECISION], t.BUFFER_LENGTH AS LENGTH, t.DECIMAL_DIGITS AS SCALE, t.NUM_PREC_RADIX AS RADIX,
    CAST(p.nullable AS smallint) AS NULLABLE, CAST(NULL AS varchar(254)) AS REMARKS,
    CAST(NULL AS nvarchar(4000)) AS COLUMN_DEF, t.SQL_DATA_TYPE, t.SQL_DATETIME_SUB, t.CHAR_OCTET_LENGTH,
    p.place AS ORDINAL_POSITION, CAST(IIF(p.nullable = 1, 'YES', 'NO') AS varchar(254)) AS IS_NULLABLE,
    IIF(tt.name IS NULL, NULL, DB_NAME()) AS SS_TYPE_CATALOG_NAME, SCHEMA_NAME(tt.schema_id) AS SS_TYPE_SCHEMA_NAME,
    @no_name AS SS_UDT_CATALOG_NAME, @no_name AS SS_UDT_SCHEMA_NAME, @no_name AS SS_UDT_ASSEMBLY_TYPE_NAME,
    @no_name AS SS_XML_SCHEMACOLLECTION_CATALOG_NAME, @no_name AS SS_XML_SCHEMACOLLECTION_SCHEMA_NAME,
    @no_name AS SS_XML_SCHEMACOLLECTION_NAME, t.SS_DATA_TYPE
FROM sys.objects o
JOIN sys.schemas s ON s.schema_id = o.schema_id
CROSS APPLY (
    SELECT parameter_id, IIF(parameter_id = 0, '@RETURN_VALUE', name), IIF(parameter_id = 0, 5, 1 + is_output), 1,
        user_type_id, system_type_id, max_length, precision, scale
    FROM sys.parameters WHERE object_id = o.object_id
    UNION ALL
    SELECT 0, '@RETURN_VALUE', 5, 0, 56, 56, 4, 10, 0 WHERE o.type = 'P'
    UNION ALL
    SELECT 0, '@TABLE_RETURN_VALUE', 3, 0, NULL, 0, 0, 0, 0 WHERE o.type IN ('IF', 'TF')
) p (place, name, kind, nullable, user_type_id, system_type_id, max_length, precision, scale)
CROSS APPLY sys.fn_odbc_type(p.system_type_id, p.max_length, p.precision, p.scale, @ODBCVer) t
LEFT JOIN sys.table_types tt ON tt.user_type_id = p.user_type_id
WHERE o.type IN ('P', 'FN', 'IF', 'TF') AND (@procedure_qualifier IS NULL OR @procedure_qualifier <> '')
    AND (@procedure_name IS NULL OR o.name = @procedure_name OR @fUsePattern = 1 AND o.name LIKE @procedure_name)
    AND (@procedure_owner IS NULL OR s.name = @procedure_owner OR @fUsePattern = 1 AND s.name LIKE @procedure_owner)
    AND (@column_name IS NULL OR p.name = @column_name OR @fUsePattern = 1 AND p.name LIKE @column_name)
ORDER BY s.name, o.name, p.place;
