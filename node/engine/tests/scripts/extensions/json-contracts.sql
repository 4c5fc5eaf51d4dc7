-- A body that fails its schema ends the dialog with the path and the rule.
CREATE ROUTE here WITH ADDRESS = 'LOCAL';
CREATE MESSAGE TYPE far VALIDATION = VALID_JSON WITH SCHEMA = '{"$ref": "file:///schema.json"}';
CREATE MESSAGE TYPE line VALIDATION = VALID_JSON WITH SCHEMA = '{"properties": {"count": {"minimum": 1}}}';
CREATE MESSAGE TYPE loose VALIDATION = WELL_FORMED_JSON;
CREATE CONTRACT lines (line SENT BY ANY, loose SENT BY ANY);
CREATE QUEUE q;
CREATE SERVICE s ON QUEUE q (lines);
SELECT RTRIM(validation), validation_desc FROM sys.service_message_types WHERE name = 'line';
--> error 49003
--> J | JSON
--: restart
DECLARE @a uniqueidentifier, @b uniqueidentifier, @c uniqueidentifier;
BEGIN DIALOG @a FROM SERVICE s TO SERVICE 's' ON CONTRACT lines;
BEGIN DIALOG @b FROM SERVICE s TO SERVICE 's' ON CONTRACT lines;
BEGIN DIALOG @c FROM SERVICE s TO SERVICE 's' ON CONTRACT lines;
SEND ON CONVERSATION @a MESSAGE TYPE line (N'{"count": 1}');
SEND ON CONVERSATION @b MESSAGE TYPE line ('{"count": 0}');
SEND ON CONVERSATION @c MESSAGE TYPE loose ('{');
RECEIVE CAST(message_body AS nvarchar(max)) FROM q;
RECEIVE CAST(message_body AS nvarchar(max)) FROM q;
RECEIVE CAST(message_body AS nvarchar(max)) FROM q;
--> {"count": 1}
--> ...$.count...
--> ...-9615...
