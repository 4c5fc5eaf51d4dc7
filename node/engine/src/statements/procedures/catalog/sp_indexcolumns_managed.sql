-- SqlConnection.GetSchema, for IndexColumns. An included column has the position 0.
CREATE PROCEDURE sys.sp_indexcolumns_managed
    @Catalog sysname = NULL, @Owner sysname = NULL, @Table sysname = NULL, @ConstraintName sysname = NULL,
    @Column sysname = NULL
AS
SELECT DB_NAME() AS constraint_catalog, s.name AS constraint_schema, i.name AS constraint_name,
    DB_NAME() AS table_catalog, s.name AS table_schema, t.name AS table_name, c.name AS column_name,
    CAST(k.key_ordinal AS int) AS ordinal_position, c.system_type_id AS KeyType, i.name AS index_name
FROM sys.tables t
JOIN sys.schemas s ON s.schema_id = t.schema_id
JOIN sys.indexes i ON i.object_id = t.object_id
JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
JOIN sys.columns c ON c.object_id = k.object_id AND c.column_id = k.column_id
WHERE DB_NAME() = ISNULL(@Catalog, DB_NAME()) AND s.name = ISNULL(@Owner, s.name) AND t.name = ISNULL(@Table, t.name)
    AND i.name = ISNULL(@ConstraintName, i.name) AND c.name = ISNULL(@Column, c.name)
ORDER BY table_name, index_name, table_schema, k.index_column_id;
