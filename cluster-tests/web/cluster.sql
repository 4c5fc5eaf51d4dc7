-- A joined cluster in which shop holds one message for a queue that is off at hub, and one for depot, which is down.
:connect hub
CREATE DATABASE Office;
GO
USE Office;
CREATE QUEUE Invoices WITH STATUS = OFF;
CREATE SERVICE Billing ON QUEUE Invoices ([DEFAULT]);
GRANT SEND ON SERVICE::Billing TO public;
GO
:connect depot
CREATE DATABASE Depot;
GO
USE Depot;
CREATE QUEUE Parcels;
CREATE SERVICE Courier ON QUEUE Parcels ([DEFAULT]);
GRANT SEND ON SERVICE::Courier TO public;
GO
:connect shop
CREATE DATABASE Shop;
GO
USE Shop;
CREATE QUEUE Replies;
CREATE SERVICE Till ON QUEUE Replies;
CREATE ROUTE ToCourier WITH SERVICE_NAME = 'Courier', ADDRESS = 'NODE://depot';
CREATE ROUTE ToBilling WITH SERVICE_NAME = 'Billing', ADDRESS = 'NODE://hub';
GO
:kill depot
DECLARE @dialog uniqueidentifier;
BEGIN DIALOG @dialog FROM SERVICE Till TO SERVICE 'Billing' WITH ENCRYPTION = OFF;
SEND ON CONVERSATION @dialog ('Invoice 7');
BEGIN DIALOG @dialog FROM SERVICE Till TO SERVICE 'Courier' WITH ENCRYPTION = OFF;
SEND ON CONVERSATION @dialog ('Collect parcel 7');
GO
