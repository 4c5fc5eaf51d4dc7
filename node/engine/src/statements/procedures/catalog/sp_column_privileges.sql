-- ODBC's SQLColumnPrivileges and JDBC's getColumnPrivileges. Every column has the permissions of its table.
CREATE PROCEDURE sys.sp_column_privileges
    @table_name sysname, @table_owner sysname = NULL, @table_qualifier sysname = NULL, @column_name nvarchar(384) = NULL
AS
IF @table_qualifier <> DB_NAME() BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;
DECLARE @table int = OBJECT_ID(ISNULL(QUOTENAME(@table_owner) + '.', '') + QUOTENAME(@table_name));

SELECT DB_NAME() AS TABLE_QUALIFIER, OBJECT_SCHEMA_NAME(@table) AS TABLE_OWNER, OBJECT_NAME(@table) AS TABLE_NAME,
    c.name AS COLUMN_NAME, USER_NAME(g.grantor) AS GRANTOR, USER_NAME(g.grantee) AS GRANTEE,
    CAST(p.name AS varchar(32)) AS PRIVILEGE, IIF(g.state = 'W', 'YES', 'NO') AS IS_GRANTABLE
FROM (VALUES ('INSERT'), ('REFERENCES'), ('SELECT'), ('UPDATE')) p (name)
CROSS APPLY (
    SELECT USER_ID('dbo'), OBJECTPROPERTY(@table, 'OwnerId'), 'W'
    UNION
    SELECT grantor_principal_id, grantee_principal_id, state FROM sys.database_permissions
    WHERE class = 1 AND major_id = @table AND permission_name = p.name AND state <> 'D'
) g (grantor, grantee, state)
JOIN sys.columns c ON c.object_id = @table AND c.name LIKE ISNULL(@column_name, '%')
ORDER BY COLUMN_NAME, PRIVILEGE, GRANTEE;
