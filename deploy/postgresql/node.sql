-- The node has only the services. Their tables and their code are in PostgreSQL.
CREATE DATABASE Trade;
GO
USE Trade;
CREATE QUEUE ShopQueue;
CREATE QUEUE DepotQueue;
CREATE SERVICE Shop ON QUEUE ShopQueue;
CREATE SERVICE Depot ON QUEUE DepotQueue ([DEFAULT]);
