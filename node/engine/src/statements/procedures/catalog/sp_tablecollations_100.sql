-- SqlBulkCopy and bcp, before they send rows. It describes a query, since the views leave out temporary tables.
CREATE PROCEDURE sys.sp_tablecollations_100 @object nvarchar(4000)
AS
DECLARE @query nvarchar(600) =
    'SELECT * FROM ' + ISNULL(QUOTENAME(PARSENAME(@object, 2)) + '.', '') + QUOTENAME(PARSENAME(@object, 1));

SELECT column_ordinal AS colid, name,
    IIF(collation_name IS NULL, NULL, CAST(0x0904D00034 AS binary(5))) AS tds_collation, collation_name AS collation
FROM sys.dm_exec_describe_first_result_set(@query, NULL, 0)
WHERE error_number IS NULL
ORDER BY colid;
