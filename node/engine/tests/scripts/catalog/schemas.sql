CREATE SCHEMA sales AUTHORIZATION dbo CREATE TABLE orders (n int);
GO
CREATE TABLE orders (n int);
CREATE TABLE only_in_dbo (n int);
INSERT sales.orders VALUES (1);
INSERT orders VALUES (2);
INSERT only_in_dbo VALUES (3);
GO
CREATE PROCEDURE sales.helper AS PRINT 'of sales';
GO
CREATE PROCEDURE sales.report AS
SELECT sales.orders.n FROM orders;
SELECT n FROM only_in_dbo;
EXEC helper;
EXEC ('SELECT n FROM orders');
GO

-- A module looks in its own schema first. Its dynamic SQL does not.
EXEC sales.report;
--> 1
--> 3
--> print of sales
--> 2

CREATE SCHEMA Sales;
--> error 2714
DROP SCHEMA sales;
--> error 3729
DROP SCHEMA dbo;
--> error 15150
DROP SCHEMA IF EXISTS nowhere;
DROP SCHEMA nowhere;
--> error 15151
CREATE TABLE nowhere.t (n int);
--> error 2760
CREATE TABLE sys.t (n int);
--> error 2760

BEGIN TRAN;
EXEC ('CREATE SCHEMA undone');
ROLLBACK;
CREATE QUEUE undone.q;
--> error 2760

-- A drop waits for whoever is creating something in the schema.
CREATE SCHEMA contested;
GO
BEGIN TRAN;
CREATE QUEUE contested.q;
--: on other
DROP SCHEMA contested;
--: blocks
--: on main
COMMIT;
--: resume other
--> error 3729

--: restart
SELECT n FROM sales.orders;
DROP QUEUE contested.q;
DROP SCHEMA contested;
CREATE QUEUE contested.q;
--> 1
--> error 2760
