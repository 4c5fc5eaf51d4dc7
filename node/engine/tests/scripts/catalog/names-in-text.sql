CREATE TABLE [7 day-log] (id int IDENTITY(4, 1), note char(3));
CREATE TABLE [a.b] (id int);
CREATE TYPE [post code] FROM char(5);
GO
CREATE PROCEDURE [say-hello] AS PRINT 'one';
GO
-- Only a dot needs brackets.
SELECT OBJECT_NAME(OBJECT_ID('7 day-log')), OBJECT_NAME(OBJECT_ID('master..7 day-log', 'U')), OBJECT_NAME(OBJECT_ID('"a.b"')),
    COL_LENGTH('dbo.7 day-log', 'note'), IDENT_SEED('7 day-log'), TYPE_NAME(TYPE_ID('post code')),
    HAS_PERMS_BY_NAME('7 day-log', 'OBJECT', 'SELECT');
SELECT OBJECT_ID('a.b'), OBJECT_ID(''), OBJECT_ID('[a.b'), OBJECT_ID('dbo.'), OBJECT_ID('far.master.dbo.[a.b]');
DECLARE @name sysname = 'dbo.say-hello';
EXEC @name;
--> 7 day-log | 7 day-log | a.b | 3 | 4 | post code | 1
--> NULL | NULL | NULL | NULL | NULL
--> print one

-- A module's text is that of a CREATE.
/* alter */ alter PROCEDURE [say-hello] AS PRINT 'two';
GO
SELECT OBJECT_DEFINITION(OBJECT_ID('say-hello'));
--> .../* alter */ CREATE PROCEDURE [say-hello] AS PRINT 'two';...
CREATE OR ALTER PROCEDURE [say-hello] AS PRINT 'three';
GO
SELECT OBJECT_DEFINITION(OBJECT_ID('say-hello'));
EXEC [say-hello];
--> ...CREATE   PROCEDURE [say-hello]...
--> print three

-- Another language would order day and month otherwise.
CREATE LOGIN Anke WITH PASSWORD = 'Long-enough-9', DEFAULT_LANGUAGE = Deutsch;
--> error 40517
CREATE LOGIN Anke WITH PASSWORD = 'Long-enough-9', DEFAULT_LANGUAGE = [us_english];
GO
SELECT HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'ALTER'), HAS_PERMS_BY_NAME('[dbo]', 'SCHEMA', 'ALTER');
--> 1 | 1
