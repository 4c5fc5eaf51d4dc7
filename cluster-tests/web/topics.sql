-- A joined cluster in which shop and depot subscribe to a topic at hub. Depot is down, and lacks two messages.
:connect hub
CREATE DATABASE Office;
GO
USE Office;
CREATE TOPIC Prices WITH RETENTION = 86400, KEEP_LAST = ON;
GRANT SEND ON SERVICE::Prices TO public;
GO
:connect shop
CREATE DATABASE Shop;
GO
USE Shop;
CREATE QUEUE Updates;
CREATE SERVICE Till ON QUEUE Updates;
CREATE ROUTE ToPrices WITH SERVICE_NAME = 'Prices', ADDRESS = 'NODE://hub';
CREATE SUBSCRIPTION ShelfPrices ON TOPIC 'Prices' TO SERVICE Till WITH SUBJECT = 'eu.*', START = LAST;
WHILE NOT EXISTS (SELECT * FROM duologue.subscriptions WHERE state = 'SUBSCRIBED') WAITFOR DELAY '0:0:0.02';
GO
:connect depot
CREATE DATABASE Depot;
GO
USE Depot;
CREATE QUEUE Updates;
CREATE SERVICE Stock ON QUEUE Updates;
CREATE ROUTE ToPrices WITH SERVICE_NAME = 'Prices', ADDRESS = 'NODE://hub';
CREATE SUBSCRIPTION StockValue ON TOPIC 'Prices' TO SERVICE Stock;
WHILE NOT EXISTS (SELECT * FROM duologue.subscriptions WHERE state = 'SUBSCRIBED') WAITFOR DELAY '0:0:0.02';
GO
:kill depot
:connect hub
USE Office;
PUBLISH TO TOPIC Prices SUBJECT 'eu.hinge' ('{"price":2.40}');
PUBLISH TO TOPIC Prices SUBJECT 'us.hinge' ('{"price":2.65}');
WHILE NOT EXISTS (SELECT * FROM duologue.subscriptions WHERE state = 'BEHIND' AND lag = 2)
    OR NOT EXISTS (SELECT * FROM duologue.subscriptions WHERE state = 'CURRENT') WAITFOR DELAY '0:0:0.02';
GO
