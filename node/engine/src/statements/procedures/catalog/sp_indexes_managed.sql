-- SqlConnection.GetSchema, for Indexes.
CREATE PROCEDURE sys.sp_indexes_managed
    @Catalog sysname = NULL, @Owner sysname = NULL, @Table sysname = NULL, @Name sysname = NULL
AS
SELECT DB_NAME() AS constraint_catalog, s.name AS constraint_schema, i.name AS constraint_name,
    DB_NAME() AS table_catalog, s.name AS table_schema, t.name AS table_name, i.name AS index_name, i.type_desc
FROM sys.tables t
JOIN sys.schemas s ON s.schema_id = t.schema_id
JOIN sys.indexes i ON i.object_id = t.object_id AND i.index_id > 0
WHERE DB_NAME() = ISNULL(@Catalog, DB_NAME()) AND s.name = ISNULL(@Owner, s.name) AND t.name = ISNULL(@Table, t.name)
    AND i.name = ISNULL(@Name, i.name)
ORDER BY table_name, index_name, table_schema;
