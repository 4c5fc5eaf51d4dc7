-- People and scripts: sp_who with more columns. CPUTime and DiskIO are not measured.
CREATE PROCEDURE sys.sp_who2 @loginame sysname = NULL
AS
DECLARE @session int = TRY_CAST(@loginame AS int);
IF @loginame <> 'active' AND @session IS NULL AND SUSER_SID(@loginame) IS NULL
    BEGIN RAISERROR (15007, 16, 1); RETURN 1; END;

SELECT CAST(spid AS char(5)) AS SPID, IIF(status = 'sleeping', status, UPPER(status)) AS Status,
    RTRIM(loginame) AS Login, IIF(hostname = '', '  .', RTRIM(hostname)) AS HostName,
    IIF(blocked = 0, '  .', CAST(blocked AS char(5))) AS BlkBy, DB_NAME(dbid) AS DBName, RTRIM(cmd) AS Command,
    CAST(NULL AS varchar(30)) AS CPUTime, CAST(NULL AS varchar(30)) AS DiskIO,
    CONVERT(char(5), last_batch, 101) + ' ' + CONVERT(char(8), last_batch, 108) AS LastBatch,
    RTRIM(program_name) AS ProgramName, CAST(spid AS char(5)) AS SPID, CAST(request_id AS char(5)) AS REQUESTID
FROM sys.sysprocesses p
WHERE @loginame IS NULL OR @loginame = 'active' AND status <> 'sleeping' OR spid = @session OR loginame = @loginame
ORDER BY p.spid;
