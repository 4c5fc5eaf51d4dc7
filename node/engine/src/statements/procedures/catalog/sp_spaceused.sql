-- Operators: the rows and the size of a table or a queue. The size is that of the rows or bodies, before compression.
CREATE PROCEDURE sys.sp_spaceused @objname nvarchar(776) = NULL, @updateusage varchar(5) = NULL
AS
IF @objname IS NULL
    THROW 50000, 'sp_spaceused needs the name of a table or a queue. Databases share one store, which has no size for each.', 1;
IF PARSENAME(@objname, 3) <> DB_NAME() BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;
DECLARE @object int = OBJECT_ID(@objname);
DECLARE @stored int = ISNULL((SELECT object_id FROM sys.internal_tables WHERE parent_id = @object), @object);
IF NOT EXISTS (SELECT * FROM sys.indexes WHERE object_id = @stored) BEGIN RAISERROR (15009, 16, 1); RETURN 1; END;

SELECT OBJECT_NAME(@object) AS name,
    CAST(SUM(IIF(index_id < 2, row_count, 0)) AS char(20)) AS rows,
    CAST(CONCAT(8 * SUM(used_page_count), ' KB') AS varchar(18)) AS reserved,
    CAST(CONCAT(8 * SUM(IIF(index_id < 2, used_page_count, 0)), ' KB') AS varchar(18)) AS data,
    CAST(CONCAT(8 * SUM(IIF(index_id < 2, 0, used_page_count)), ' KB') AS varchar(18)) AS index_size,
    CAST('0 KB' AS varchar(18)) AS unused
FROM sys.dm_db_partition_stats WHERE object_id = @stored;
