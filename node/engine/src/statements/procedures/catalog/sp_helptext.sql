-- People and scripts: the text of a module, a check, a default or a computed column.
-- A row ends after a line feed or 255 characters, so the rows joined together are the text.
CREATE PROCEDURE sys.sp_helptext @objname nvarchar(776), @columnname sysname = NULL
AS
IF PARSENAME(@objname, 3) <> DB_NAME() BEGIN RAISERROR (15250, 16, 1); RETURN 1; END;
DECLARE @object int = OBJECT_ID(@objname);
IF @object IS NULL BEGIN RAISERROR (15009, 16, 1); RETURN 1; END;
DECLARE @text nvarchar(max) = IIF(@columnname IS NULL, OBJECT_DEFINITION(@object),
    (SELECT definition FROM sys.computed_columns WHERE object_id = @object AND name = @columnname));
IF @text IS NULL BEGIN RAISERROR (15197, 16, 1); RETURN 1; END;

WITH line (start, size) AS (
    SELECT CAST(1 AS bigint), CAST(0 AS bigint)
    UNION ALL
    SELECT start + size, ISNULL(NULLIF(CHARINDEX(NCHAR(10), SUBSTRING(@text, start + size, 255)), 0), 255)
    FROM line WHERE start + size <= DATALENGTH(@text) / 2
)
SELECT CAST(SUBSTRING(@text, start, size) AS nvarchar(255)) AS Text FROM line WHERE size > 0 ORDER BY start
OPTION (MAXRECURSION 0);
