-- One round, in one transaction. It carries out rows of the outbox, receives from the queues, and stores what PostgreSQL has
-- to be told of both. @rows has each row's id, the length of its body, and the body. @steps says what to do with them.
DECLARE @action varchar(7), @count int, @is_first bit, @known_handle uniqueidentifier, @known_code int, @known_reason nvarchar(max),
    @service nvarchar(max), @target nvarchar(max), @contract nvarchar(max), @type nvarchar(max), @subject nvarchar(max),
    @seconds int, @end_code int, @end_reason nvarchar(max), @is_flowing bit;
DECLARE @handle uniqueidentifier, @code int, @reason nvarchar(max), @body varbinary(max), @at int = 1, @outcomes int = 0;
DECLARE @room int, @top int, @most int, @size bigint, @bytes bigint, @all_bytes bigint = 0, @received int;
DECLARE @got TABLE (
    place int IDENTITY PRIMARY KEY, priority tinyint, group_id uniqueidentifier, handle uniqueidentifier, sequence bigint,
    service nvarchar(512), contract nvarchar(256), type nvarchar(256), validation nchar(2), body varbinary(max), enqueued datetime,
    encoding nvarchar(20), subject nvarchar(512), traceparent varchar(55)
);

BEGIN TRANSACTION;
BEGIN TRY
    UPDATE duologue_bridge.bridges SET round = @round, taken = @taken, digest = @digest
    WHERE id = @bridge AND session = @session AND round = @round - 1;
    IF @@ROWCOUNT = 0 THROW 50000, 'Another connection has taken the place of this one, or its last answer was cut short.', 1;
    DELETE duologue_bridge.outcomes WHERE bridge = @bridge;
    DELETE duologue_bridge.messages WHERE bridge = @bridge;
    WHILE EXISTS (SELECT * FROM duologue_bridge.pieces WHERE bridge = @bridge)
        DELETE TOP (1) duologue_bridge.pieces WHERE bridge = @bridge;

    DECLARE steps CURSOR LOCAL FAST_FORWARD FOR
    SELECT * FROM OPENJSON(@steps) WITH (
        action varchar(7), count int, is_first bit, handle uniqueidentifier, code int, reason nvarchar(4000),
        service nvarchar(4000), target nvarchar(4000), contract nvarchar(4000), message_type nvarchar(4000), subject nvarchar(4000),
        seconds int, end_code int, end_reason nvarchar(4000)
    );
    OPEN steps;
    WHILE @at <= DATALENGTH(@rows)
    BEGIN
        FETCH steps INTO @action, @count, @is_first, @known_handle, @known_code, @known_reason,
            @service, @target, @contract, @type, @subject, @seconds, @end_code, @end_reason;
        IF @is_first = 1 SELECT @handle = @known_handle, @code = @known_code, @reason = @known_reason;
        SET @is_flowing = 0;
        WHILE @count > 0
        BEGIN
            SET @body = SUBSTRING(@rows, @at + 12, CAST(SUBSTRING(@rows, @at + 8, 4) AS int));
            BEGIN TRY
                -- Most rows go this way. The step's first has shown that its type exists.
                IF @is_flowing = 1
                    SEND ON CONVERSATION @handle MESSAGE TYPE @type (@body);
                ELSE
                BEGIN
                    IF @action = 'publish' SET @code = @known_code;
                    -- The far side must not take a dialog that lacks a message for a whole one.
                    IF @action = 'end' AND @end_code IS NULL SELECT @end_code = @code, @end_reason = @reason;
                    IF @action = 'end' OR @code IS NULL
                        EXEC #carry_out @action, @handle OUTPUT, @service, @target, @contract, @seconds, @type, @subject, @body,
                            @end_code, @end_reason;
                    SET @is_flowing = IIF(@action = 'send' AND @code IS NULL, 1, 0);
                END;
            END TRY
            BEGIN CATCH
                IF ERROR_NUMBER() NOT IN ({refusals}) THROW;
                SELECT @code = ERROR_NUMBER(), @reason = LEFT(ERROR_MESSAGE(), 1000), @is_flowing = 0;
            END CATCH;
            IF @code IS NOT NULL AND @action <> 'end' OR @action = 'begin'
            BEGIN
                SET @outcomes += 1;
                INSERT duologue_bridge.outcomes
                VALUES (@bridge, @outcomes, CAST(SUBSTRING(@rows, @at, 8) AS bigint), @handle, @code, IIF(@code IS NULL, NULL, @reason));
            END;
            SELECT @at += 12 + DATALENGTH(@body), @count -= 1;
        END;
    END;
{receives}
    COMMIT;
END TRY
BEGIN CATCH
    IF @@TRANCOUNT > 0 ROLLBACK;
    THROW;
END CATCH;
