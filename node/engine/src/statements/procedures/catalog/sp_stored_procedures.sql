-- ODBC's SQLProcedures, and JDBC's getProcedures and getFunctions. A procedure's name ends in ;1, a function's in ;0.
CREATE PROCEDURE sys.sp_stored_procedures
    @sp_name nvarchar(390) = NULL, @sp_owner nvarchar(384) = NULL, @sp_qualifier sysname = NULL, @fUsePattern bit = 1
AS
IF @sp_qualifier NOT IN (DB_NAME(), '') BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;
IF @sp_name LIKE '%;[01]' SET @sp_name = LEFT(@sp_name, LEN(@sp_name) - 2);

SELECT DB_NAME() AS PROCEDURE_QUALIFIER, s.name AS PROCEDURE_OWNER,
    CAST(o.name + IIF(o.type = 'P', ';1', ';0') AS nvarchar(134)) AS PROCEDURE_NAME,
    -1 AS NUM_INPUT_PARAMS, -1 AS NUM_OUTPUT_PARAMS, -1 AS NUM_RESULT_SETS, CAST(NULL AS varchar(254)) AS REMARKS,
    CAST(2 AS smallint) AS PROCEDURE_TYPE
FROM sys.objects o
JOIN sys.schemas s ON s.schema_id = o.schema_id
WHERE o.type IN ('P', 'FN', 'IF', 'TF') AND (@sp_qualifier IS NULL OR @sp_qualifier <> '')
    AND (@sp_name IS NULL OR o.name = @sp_name OR @fUsePattern = 1 AND o.name LIKE @sp_name)
    AND (@sp_owner IS NULL OR s.name = @sp_owner OR @fUsePattern = 1 AND s.name LIKE @sp_owner)
ORDER BY s.name, o.name;
