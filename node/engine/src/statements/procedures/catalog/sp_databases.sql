-- Scripts and older tools: the databases that the caller may enter. Their sizes are not measured.
CREATE PROCEDURE sys.sp_databases
AS
SELECT name AS DATABASE_NAME, CAST(NULL AS int) AS DATABASE_SIZE, CAST(NULL AS varchar(254)) AS REMARKS
FROM sys.databases
WHERE HAS_DBACCESS(name) = 1
ORDER BY name;
