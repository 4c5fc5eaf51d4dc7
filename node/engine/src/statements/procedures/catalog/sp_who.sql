-- People and scripts: the sessions. @loginame is a login, the number of a session, or 'active'.
CREATE PROCEDURE sys.sp_who @loginame sysname = NULL
AS
DECLARE @session int = TRY_CAST(@loginame AS int);
IF @loginame <> 'active' AND @session IS NULL AND SUSER_SID(@loginame) IS NULL
    BEGIN RAISERROR (15007, 16, 1); RETURN 1; END;

SELECT spid, ecid, status, RTRIM(loginame) AS loginame, hostname, CAST(blocked AS char(5)) AS blk,
    DB_NAME(dbid) AS dbname, cmd, request_id
FROM sys.sysprocesses
WHERE @loginame IS NULL OR @loginame = 'active' AND status <> 'sleeping' OR spid = @session OR loginame = @loginame
ORDER BY spid;
