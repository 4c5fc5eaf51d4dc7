DECLARE @handle uniqueidentifier;
DECLARE conversations CURSOR LOCAL STATIC FOR
SELECT conversation_handle FROM sys.conversation_endpoints
WHERE state NOT IN ('DO', 'CD') AND service_id IN (
    SELECT service_id FROM sys.services WHERE name IN (SELECT value FROM OPENJSON(@services))
);
OPEN conversations;
WHILE 1 = 1
BEGIN
    FETCH conversations INTO @handle;
    IF @@FETCH_STATUS <> 0 BREAK;
    END CONVERSATION @handle WITH ERROR = 8462 DESCRIPTION = 'PostgreSQL or the node has gone back to a backup.';
END;
