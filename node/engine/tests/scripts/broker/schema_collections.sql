CREATE DATABASE post;
GO
USE post;
GO
CREATE SCHEMA forms;
GO
-- Two documents, of which the first imports the second.
DECLARE @schemas xml = N'
<schema xmlns="http://www.w3.org/2001/XMLSchema" xmlns:u="urn:units">
  <import namespace="urn:units"/>
  <element name="parcel"><complexType><sequence><element name="kg" type="u:weight"/></sequence></complexType></element>
</schema>
<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:units">
  <simpleType name="weight"><restriction base="int"><maxInclusive value="30"/></restriction></simpleType>
</schema>';
CREATE XML SCHEMA COLLECTION forms.parcels AS @schemas;
CREATE MESSAGE TYPE parcel VALIDATION = VALID_XML WITH SCHEMA COLLECTION forms.parcels;
CREATE CONTRACT parcels (parcel SENT BY INITIATOR);
CREATE QUEUE outgoing;
CREATE QUEUE incoming;
CREATE SERVICE sender ON QUEUE outgoing;
CREATE SERVICE depot ON QUEUE incoming (parcels);
GO
CREATE PROCEDURE ship @body varbinary(max) AS
DECLARE @h uniqueidentifier;
BEGIN DIALOG @h FROM SERVICE sender TO SERVICE 'depot' ON CONTRACT parcels;
SEND ON CONVERSATION @h MESSAGE TYPE parcel (@body);
GO
SELECT SCHEMA_NAME(c.schema_id), c.name, t.name, t.validation_desc
FROM sys.xml_schema_collections c
JOIN sys.message_type_xml_schema_collection_usages u ON u.xml_collection_id = c.xml_collection_id
JOIN sys.service_message_types t ON t.message_type_id = u.message_type_id;
--> forms | parcels | parcel | XML

--: restart
USE post;
DECLARE @narrow varbinary(max) = CAST('<parcel><kg>3</kg></parcel>' AS varbinary(max));
DECLARE @wide varbinary(max) = CAST(N'<parcel><kg>3</kg></parcel>' AS varbinary(max));
EXEC ship @narrow;
EXEC ship @wide;
SET @narrow = 0xEFBBBF + @narrow;
SET @wide = 0xFFFE + @wide;
EXEC ship @narrow;
EXEC ship @wide;
GO
SELECT COUNT(*) FROM incoming;
--> 4

DECLARE @body varbinary(max) = CAST('<parcel><kg>31</kg></parcel>' AS varbinary(max));
EXEC ship @body;
WAITFOR (RECEIVE CAST(message_body AS nvarchar(max)) FROM outgoing);
--> ...at /parcel/kg, '31' breaks the facet maxInclusive '30'...
DECLARE @body varbinary(max) = CAST('<parcel><lb>3</lb></parcel>' AS varbinary(max));
EXEC ship @body;
WAITFOR (RECEIVE CAST(message_body AS nvarchar(max)) FROM outgoing);
--> ...expected 'kg', but found 'lb'...
DECLARE @body varbinary(max) = CAST('<!DOCTYPE parcel><parcel><kg>3</kg></parcel>' AS varbinary(max));
EXEC ship @body;
WAITFOR (RECEIVE CAST(message_body AS nvarchar(max)) FROM outgoing);
--> ...<Code>-9615</Code>...
DECLARE @body varbinary(max) = CAST('<letter/>' AS varbinary(max));
EXEC ship @body;
WAITFOR (RECEIVE CAST(message_body AS nvarchar(max)) FROM outgoing);
--> ...declares no element 'letter'...

ALTER XML SCHEMA COLLECTION forms.parcels ADD '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="letter"/></schema>';
DECLARE @body varbinary(max) = CAST('<letter/>' AS varbinary(max));
EXEC ship @body;
GO
SELECT COUNT(*) FROM incoming WHERE message_type_name = 'parcel';
--> 5

CREATE MESSAGE TYPE lost VALIDATION = VALID_XML WITH SCHEMA COLLECTION parcels;
--> error 15151
CREATE XML SCHEMA COLLECTION bad AS '<schema/>';
--> error 2302
DECLARE @nothing nvarchar(max);
CREATE XML SCHEMA COLLECTION bad AS @nothing;
--> error 2378
DROP XML SCHEMA COLLECTION forms.parcels;
--> error 6328

-- A DROP waits for a message type that is not yet committed.
ALTER MESSAGE TYPE parcel VALIDATION = NONE;
BEGIN TRANSACTION;
CREATE MESSAGE TYPE late VALIDATION = VALID_XML WITH SCHEMA COLLECTION forms.parcels;
GO
--: on other
USE post;
DROP XML SCHEMA COLLECTION forms.parcels;
--: blocks
--: on main
COMMIT;
GO
--: resume other
--> error 6328

--: on main
DROP MESSAGE TYPE late;
DROP XML SCHEMA COLLECTION forms.parcels;
BEGIN TRANSACTION;
CREATE XML SCHEMA COLLECTION brief AS '<schema xmlns="http://www.w3.org/2001/XMLSchema"/>';
ROLLBACK;
SELECT COUNT(*) FROM sys.xml_schema_collections;
--> 0
