-- SqlCommandBuilder.DeriveParameters. MANAGED_DATA_TYPE is a SqlDbType.
-- PARAMETER_TYPE is 1 for input, 2 for OUTPUT and 4 for a return value.
CREATE PROCEDURE sys.sp_procedure_params_100_managed
    @procedure_name sysname, @group_number int = 1, @procedure_schema sysname = NULL, @parameter_name sysname = NULL
AS
DECLARE @module int = OBJECT_ID(ISNULL(QUOTENAME(@procedure_schema) + '.', '') + QUOTENAME(@procedure_name));
DECLARE @type char(2) = (SELECT type FROM sys.objects WHERE object_id = @module), @no_name sysname;

SELECT p.name AS PARAMETER_NAME, CAST(IIF(p.place = 0, 4, 1 + p.is_output) AS smallint) AS PARAMETER_TYPE,
    CAST(IIF(p.system_type_id = 243, 30, ISNULL(managed.code, 23)) AS smallint) AS MANAGED_DATA_TYPE,
    IIF(t.DATA_TYPE IN (-9, -8, -3, -2, 1, 12), t.COLUMN_SIZE, NULL) AS CHARACTER_MAXIMUM_LENGTH,
    CAST(IIF(t.NUM_PREC_RADIX > 0, t.COLUMN_SIZE, NULL) AS smallint) AS NUMERIC_PRECISION,
    CAST(IIF(managed.name = 'decimal', p.scale, NULL) AS smallint) AS NUMERIC_SCALE,
    IIF(tt.name IS NULL, NULL, DB_NAME()) AS TYPE_CATALOG_NAME, SCHEMA_NAME(tt.schema_id) AS TYPE_SCHEMA_NAME,
    COALESCE(tt.name, TYPE_NAME(p.system_type_id), 'table') AS TYPE_NAME,
    @no_name AS XML_CATALOGNAME, @no_name AS XML_SCHEMANAME, @no_name AS XML_SCHEMACOLLECTIONNAME,
    CAST(IIF(managed.code > 30, p.scale, NULL) AS int) AS SS_DATETIME_PRECISION
FROM (
    SELECT parameter_id, IIF(parameter_id = 0, '@RETURN_VALUE', name), is_output, user_type_id, system_type_id,
        max_length, precision, scale
    FROM sys.parameters WHERE object_id = @module
    UNION ALL
    SELECT 0, '@RETURN_VALUE', 0, 56, 56, 4, 10, 0 WHERE @type = 'P'
    UNION ALL
    SELECT 0, '@TABLE_RETURN_VALUE', 0, NULL, 0, 0, 0, 0 WHERE @type IN ('IF', 'TF')
) p (place, name, is_output, user_type_id, system_type_id, max_length, precision, scale)
CROSS APPLY sys.fn_odbc_type(p.system_type_id, p.max_length, p.precision, p.scale, 2) t
LEFT JOIN sys.table_types tt ON tt.user_type_id = p.user_type_id
LEFT JOIN (VALUES
    ('bigint', 0), ('binary', 1), ('bit', 2), ('char', 3), ('datetime', 4), ('decimal', 5), ('float', 6), ('int', 8),
    ('money', 9), ('nchar', 10), ('nvarchar', 12), ('real', 13), ('uniqueidentifier', 14), ('smalldatetime', 15),
    ('smallint', 16), ('smallmoney', 17), ('timestamp', 19), ('tinyint', 20), ('varbinary', 21), ('varchar', 22),
    ('sql_variant', 23), ('xml', 25), ('date', 31), ('time', 32), ('datetime2', 33), ('datetimeoffset', 34)
) managed (name, code) ON managed.name = TYPE_NAME(p.system_type_id)
WHERE p.name = ISNULL(@parameter_name, p.name) AND ISNULL(@group_number, 1) <= 1
ORDER BY p.place;
