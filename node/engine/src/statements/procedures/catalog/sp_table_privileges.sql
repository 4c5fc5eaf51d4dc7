-- ODBC's SQLTablePrivileges and JDBC's getTablePrivileges: what the owner has, and what was granted on the table.
CREATE PROCEDURE sys.sp_table_privileges
    @table_name nvarchar(384), @table_owner nvarchar(384) = NULL, @table_qualifier sysname = NULL, @fUsePattern bit = 1
AS
IF @table_qualifier <> DB_NAME() BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;

SELECT DB_NAME() AS TABLE_QUALIFIER, s.name AS TABLE_OWNER, o.name AS TABLE_NAME, USER_NAME(g.grantor) AS GRANTOR,
    USER_NAME(g.grantee) AS GRANTEE, CAST(p.name AS varchar(32)) AS PRIVILEGE,
    IIF(g.state = 'W', 'YES', 'NO') AS IS_GRANTABLE
FROM sys.objects o
JOIN sys.schemas s ON s.schema_id = o.schema_id
CROSS JOIN (VALUES ('DELETE'), ('INSERT'), ('REFERENCES'), ('SELECT'), ('UPDATE')) p (name)
CROSS APPLY (
    SELECT USER_ID('dbo'), ISNULL(o.principal_id, s.principal_id), 'W'
    UNION
    SELECT grantor_principal_id, grantee_principal_id, state FROM sys.database_permissions
    WHERE class = 1 AND major_id = o.object_id AND permission_name = p.name AND state <> 'D'
) g (grantor, grantee, state)
WHERE o.type IN ('U', 'V')
    AND (@table_name IS NULL OR o.name = @table_name OR @fUsePattern = 1 AND o.name LIKE @table_name)
    AND (@table_owner IS NULL OR s.name = @table_owner OR @fUsePattern = 1 AND s.name LIKE @table_owner)
ORDER BY TABLE_OWNER, TABLE_NAME, PRIVILEGE, GRANTEE;
