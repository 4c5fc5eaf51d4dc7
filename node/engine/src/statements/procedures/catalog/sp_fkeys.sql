-- ODBC's SQLForeignKeys, and JDBC's getImportedKeys, getExportedKeys and getCrossReference.
-- A rule is 0 for CASCADE and 1 for NO ACTION, the other way round from sys.foreign_keys.
CREATE PROCEDURE sys.sp_fkeys
    @pktable_name sysname = NULL, @pktable_owner sysname = NULL, @pktable_qualifier sysname = NULL,
    @fktable_name sysname = NULL, @fktable_owner sysname = NULL, @fktable_qualifier sysname = NULL
AS
IF @pktable_name IS NULL AND @fktable_name IS NULL BEGIN RAISERROR (15252, 16, 1); RETURN 1; END;
IF @pktable_qualifier <> DB_NAME() OR @fktable_qualifier <> DB_NAME() BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;
DECLARE @primary int = OBJECT_ID(ISNULL(QUOTENAME(@pktable_owner) + '.', '') + QUOTENAME(@pktable_name)),
    @foreign int = OBJECT_ID(ISNULL(QUOTENAME(@fktable_owner) + '.', '') + QUOTENAME(@fktable_name));

SELECT DB_NAME() AS PKTABLE_QUALIFIER, OBJECT_SCHEMA_NAME(i.object_id) AS PKTABLE_OWNER,
    OBJECT_NAME(i.object_id) AS PKTABLE_NAME, COL_NAME(i.object_id, c.referenced_column_id) AS PKCOLUMN_NAME,
    DB_NAME() AS FKTABLE_QUALIFIER, SCHEMA_NAME(f.schema_id) AS FKTABLE_OWNER,
    OBJECT_NAME(f.parent_object_id) AS FKTABLE_NAME, COL_NAME(f.parent_object_id, c.parent_column_id) AS FKCOLUMN_NAME,
    CAST(c.constraint_column_id AS smallint) AS KEY_SEQ,
    CAST(CHOOSE(f.update_referential_action + 1, 1, 0, 2, 3) AS smallint) AS UPDATE_RULE,
    CAST(CHOOSE(f.delete_referential_action + 1, 1, 0, 2, 3) AS smallint) AS DELETE_RULE,
    f.name AS FK_NAME, i.name AS PK_NAME, CAST(7 AS smallint) AS DEFERRABILITY
FROM sys.foreign_keys f
JOIN sys.foreign_key_columns c ON c.constraint_object_id = f.object_id
JOIN sys.indexes i ON i.object_id = f.referenced_object_id AND i.index_id = f.key_index_id
WHERE (@pktable_name IS NULL OR f.referenced_object_id = @primary)
    AND (@fktable_name IS NULL OR f.parent_object_id = @foreign)
ORDER BY PKTABLE_OWNER, PKTABLE_NAME, FKTABLE_OWNER, FKTABLE_NAME, KEY_SEQ, FK_NAME;
