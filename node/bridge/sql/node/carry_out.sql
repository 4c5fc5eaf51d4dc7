-- One row of the outbox. It has a scope of its own, since only from outside can an unknown name be caught.
CREATE PROCEDURE #carry_out
    @action varchar(7), @handle uniqueidentifier OUTPUT, @service nvarchar(max), @target nvarchar(max), @contract nvarchar(max),
    @seconds int, @type nvarchar(max), @subject nvarchar(max), @body varbinary(max), @code int, @reason nvarchar(max)
AS
IF @action = 'send'
    SEND ON CONVERSATION @handle MESSAGE TYPE @type (@body);
ELSE IF @action = 'publish'
    PUBLISH TO TOPIC @target SUBJECT @subject MESSAGE TYPE @type (@body);
ELSE IF @action = 'begin' AND @seconds IS NULL
    BEGIN DIALOG @handle FROM SERVICE @service TO SERVICE @target ON CONTRACT @contract;
ELSE IF @action = 'begin'
    BEGIN DIALOG @handle FROM SERVICE @service TO SERVICE @target ON CONTRACT @contract WITH LIFETIME = @seconds;
ELSE IF @code IS NULL
    END CONVERSATION @handle;
ELSE
    END CONVERSATION @handle WITH ERROR = @code DESCRIPTION = @reason;
