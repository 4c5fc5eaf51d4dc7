-- First it takes the services from whichever bridge has them, and keeps that from adding a round.
SET XACT_ABORT ON;
BEGIN TRANSACTION;
UPDATE duologue_bridge.bridges SET session = NEWID()
WHERE id IN (SELECT bridge FROM duologue_bridge.services WITH (TABLOCKX) WHERE name IN (SELECT value FROM OPENJSON(@services)));
UPDATE duologue_bridge.services SET bridge = NEWID() WHERE name IN (SELECT value FROM OPENJSON(@services));
COMMIT;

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
