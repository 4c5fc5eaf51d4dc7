-- ODBC's SQLTables, when the name of the database is a pattern.
CREATE PROCEDURE sys.sp_tableswc
    @table_name nvarchar(384) = NULL, @table_owner nvarchar(384) = NULL, @table_qualifier nvarchar(384) = NULL,
    @table_type varchar(100) = NULL, @fUsePattern bit = 1
AS
SET NOCOUNT ON;
DECLARE @found TABLE (
    TABLE_QUALIFIER sysname, TABLE_OWNER sysname, TABLE_NAME sysname, TABLE_TYPE varchar(32), REMARKS varchar(254));
DECLARE @procedure nvarchar(300);
DECLARE each_database CURSOR LOCAL FOR
    SELECT QUOTENAME(name) + '.sys.sp_tables' FROM sys.databases
    WHERE name LIKE ISNULL(@table_qualifier, '%') AND HAS_DBACCESS(name) = 1;
OPEN each_database;
FETCH each_database INTO @procedure;
WHILE @@FETCH_STATUS = 0
BEGIN
    INSERT @found EXEC @procedure @table_name, @table_owner, NULL, @table_type, @fUsePattern;
    FETCH each_database INTO @procedure;
END;
SELECT * FROM @found ORDER BY TABLE_TYPE, TABLE_QUALIFIER, TABLE_OWNER, TABLE_NAME;
