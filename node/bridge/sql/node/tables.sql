-- What bridges keep in a node's database. Of the rounds, only the last is kept.
SET XACT_ABORT ON;
BEGIN TRANSACTION;
EXEC sp_getapplock 'duologue_bridge', 'Exclusive';
IF SCHEMA_ID('duologue_bridge') IS NULL EXEC ('CREATE SCHEMA duologue_bridge');
IF OBJECT_ID('duologue_bridge.bridges') IS NULL
BEGIN
    CREATE TABLE duologue_bridge.bridges (
        id uniqueidentifier PRIMARY KEY,
        -- Only this connection may add a round.
        session uniqueidentifier NOT NULL,
        round bigint NOT NULL,
        -- The ids that the round has taken from the outbox, 8 bytes each, and a sum of the times at which they were written.
        taken varbinary(max) NOT NULL,
        digest bigint NOT NULL
    );
    CREATE TABLE duologue_bridge.services (
        name nvarchar(128) COLLATE Latin1_General_BIN2 PRIMARY KEY,
        bridge uniqueidentifier NOT NULL
    );
    CREATE TABLE duologue_bridge.outcomes (
        bridge uniqueidentifier,
        place int,
        outbox_id bigint NOT NULL,
        handle uniqueidentifier,
        error_code int,
        description nvarchar(max),
        PRIMARY KEY (bridge, place)
    );
    CREATE TABLE duologue_bridge.messages (
        bridge uniqueidentifier,
        place int,
        priority tinyint,
        group_id uniqueidentifier,
        handle uniqueidentifier,
        sequence bigint,
        service nvarchar(512),
        contract nvarchar(256),
        type nvarchar(256),
        validation nchar(2),
        body varbinary(max),
        enqueued datetime,
        encoding nvarchar(20),
        subject nvarchar(512),
        traceparent varchar(55),
        PRIMARY KEY (bridge, place)
    );
    -- The body of a round's last message, if that is large. As one row it could take more memory to read or delete than there is.
    CREATE TABLE duologue_bridge.pieces (
        bridge uniqueidentifier,
        start int,
        bytes varbinary(max) NOT NULL,
        PRIMARY KEY (bridge, start)
    );
END;
COMMIT;
SET XACT_ABORT OFF;
