-- ODBC's SQLColumns for a table type, which is how a client describes a table-valued parameter.
CREATE PROCEDURE sys.sp_table_type_columns_100
    @table_name nvarchar(384), @table_owner nvarchar(384) = NULL, @table_qualifier sysname = NULL,
    @column_name nvarchar(384) = NULL, @ODBCVer int = 2, @fUsePattern bit = 1
AS
DECLARE @status int;
EXEC @status = sys.sp_columns_100 @table_name, @table_owner, @table_qualifier, @column_name, 1, @ODBCVer, @fUsePattern;
RETURN @status;
