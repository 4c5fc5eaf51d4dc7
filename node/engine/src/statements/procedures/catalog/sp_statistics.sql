-- ODBC's SQLStatistics and JDBC's getIndexInfo. The first row is about the table itself.
-- No total of rows is stored, so they are counted, and only for the @accuracy 'E'.
CREATE PROCEDURE sys.sp_statistics
    @table_name sysname, @table_owner sysname = NULL, @table_qualifier sysname = NULL, @index_name sysname = '%',
    @is_unique char(1) = 'N', @accuracy char(1) = 'Q'
AS
IF @table_qualifier <> DB_NAME() BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;
DECLARE @table int = OBJECT_ID(ISNULL(QUOTENAME(@table_owner) + '.', '') + QUOTENAME(@table_name)), @rows int;
DECLARE @base int = (SELECT MIN(index_id) FROM sys.indexes WHERE object_id = @table);
IF @accuracy = 'E' AND @base IS NOT NULL
    SET @rows = (SELECT TRY_CAST(rows AS int) FROM sys.partitions WHERE object_id = @table AND index_id = @base);

SELECT DB_NAME() AS TABLE_QUALIFIER, OBJECT_SCHEMA_NAME(@table) AS TABLE_OWNER, OBJECT_NAME(@table) AS TABLE_NAME,
    CAST(non_unique AS smallint) AS NON_UNIQUE, IIF(kind = 0, NULL, OBJECT_NAME(@table)) AS INDEX_QUALIFIER,
    name AS INDEX_NAME, CAST(kind AS smallint) AS TYPE, CAST(place AS smallint) AS SEQ_IN_INDEX,
    COL_NAME(@table, column_id) AS COLUMN_NAME, CAST(direction AS char(1)) AS COLLATION,
    IIF(kind = 3, NULL, @rows) AS CARDINALITY, CAST(NULL AS int) AS PAGES,
    CAST(condition AS varchar(128)) AS FILTER_CONDITION
FROM (
    SELECT IIF(i.is_unique = 1, 0, 1), i.name, IIF(i.index_id = 1, 1, 3), k.key_ordinal, k.column_id,
        IIF(k.is_descending_key = 1, 'D', 'A'), i.filter_definition
    FROM sys.indexes i
    JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id AND k.key_ordinal > 0
    WHERE i.object_id = @table AND i.name LIKE @index_name AND (i.is_unique = 1 OR ISNULL(@is_unique, 'N') <> 'Y')
    UNION ALL
    SELECT NULL, NULL, 0, NULL, NULL, NULL, NULL WHERE @base IS NOT NULL
) found (non_unique, name, kind, place, column_id, direction, condition)
ORDER BY NON_UNIQUE, TYPE, INDEX_NAME, SEQ_IN_INDEX;
