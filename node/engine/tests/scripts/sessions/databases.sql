CREATE DATABASE shop COLLATE SQL_Latin1_General_CP1_CI_AS;
ALTER DATABASE shop SET RECOVERY SIMPLE, AUTO_SHRINK OFF, TRUSTWORTHY ON;
ALTER DATABASE nowhere SET ENABLE_BROKER;
DROP DATABASE nowhere;
DROP DATABASE IF EXISTS nowhere;
DROP DATABASE msdb;
SELECT is_trustworthy_on, user_access_desc FROM sys.databases WHERE name = 'SHOP';
ALTER DATABASE shop SET READ_ONLY;
--> error 5011
--> error 3701
--> error 3708
--> 1 | MULTI_USER
--> error 40517

-- A broker option ends only the sessions that are in the middle of something.
--: on idle
USE shop;
CREATE TABLE t (n int);
--: on busy
USE shop;
BEGIN TRAN;
INSERT t VALUES (1);
--: on main
ALTER DATABASE shop SET DISABLE_BROKER;
--: on busy
SELECT @@TRANCOUNT;
--> 1
--: on main
ALTER DATABASE shop SET ENABLE_BROKER WITH ROLLBACK IMMEDIATE;
--: on idle
SELECT DB_NAME(), COUNT(*) FROM t;
--> shop | 0
--: on busy
SELECT DB_NAME(), @@TRANCOUNT;
--> master | 0

-- SINGLE_USER ends them all, and keeps a second one out.
--: on main
DROP DATABASE shop;
ALTER DATABASE shop SET SINGLE_USER;
ALTER DATABASE shop SET SINGLE_USER WITH ROLLBACK AFTER 2;
USE shop;
DROP DATABASE shop;
--> error 3702
--> error 5070
--> error 3702
--: on idle
USE shop;
--> error 924
--: on main
USE master;
ALTER DATABASE shop MODIFY NAME = market;
SELECT COUNT(*) FROM market.dbo.t;
DROP DATABASE market;
CREATE DATABASE market;
SELECT DB_ID('shop'), OBJECT_ID('market.dbo.t');
--> 0
--> NULL | NULL
