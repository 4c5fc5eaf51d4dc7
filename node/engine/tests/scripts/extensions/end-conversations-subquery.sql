-- A dialog that commits together with its row, while a clean-up waits, is not taken for one that has no row.
CREATE QUEUE q;
CREATE SERVICE s ON QUEUE q;
CREATE TABLE kept (h uniqueidentifier);
DECLARE @n int = 0, @h uniqueidentifier;
WHILE @n < 300 BEGIN BEGIN DIALOG @h FROM SERVICE s TO SERVICE 'far'; SET @n += 1; END
--: on late
DECLARE @h uniqueidentifier = (SELECT TOP (1) conversation_handle FROM sys.conversation_endpoints);
BEGIN TRAN;
BEGIN CONVERSATION TIMER (@h) TIMEOUT = 1000;
BEGIN DIALOG @h FROM SERVICE s TO SERVICE 'kept';
INSERT kept VALUES (@h);
--: on main
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE s TO SERVICE 'far';
END CONVERSATIONS WHERE conversation_handle NOT IN (SELECT h FROM kept) WITH CLEANUP;
SELECT far_service FROM sys.conversation_endpoints;
--: blocks
--: on late
COMMIT;
--: resume main
--> kept
