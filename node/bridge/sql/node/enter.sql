-- Gives a service that another bridge has, or else this bridge's last round.
BEGIN TRANSACTION;
BEGIN TRY
    DECLARE @taken nvarchar(128) = (
        SELECT TOP (1) name FROM duologue_bridge.services WITH (TABLOCKX)
        WHERE bridge <> @bridge AND name IN (SELECT value FROM OPENJSON(@services))
    );
    IF @taken IS NOT NULL
        SELECT @taken;
    ELSE
    BEGIN
        DELETE duologue_bridge.services WHERE bridge = @bridge;
        INSERT duologue_bridge.services SELECT value, @bridge FROM OPENJSON(@services);
        UPDATE duologue_bridge.bridges SET session = @session WHERE id = @bridge;
        IF @@ROWCOUNT = 0 INSERT duologue_bridge.bridges VALUES (@bridge, @session, 0, 0x, 0);
        SELECT round, taken, digest FROM duologue_bridge.bridges WHERE id = @bridge;
    END;
    COMMIT;
END TRY
BEGIN CATCH
    IF @@TRANCOUNT > 0 ROLLBACK;
    THROW;
END CATCH;
