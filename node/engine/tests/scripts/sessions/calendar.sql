-- DATEFORMAT orders the numbers of a date, unless a style or the form of ISO 8601 does.
SET DATEFORMAT dmy;
SELECT CAST('03/04/2005' AS date), CAST('03/04/05' AS date), CONVERT(date, '03/04/2005', 101), CAST('20050403' AS date);
--> 2005-04-03 | 2005-04-03 | 2005-03-04 | 2005-04-03
SELECT MONTH(CAST('2005-03-04' AS datetime)), MONTH(CAST('2005-03-04' AS datetime2)),
    MONTH(CAST('2005-03-04T00:00:00' AS datetime)), MONTH(CONVERT(datetime, '2005-03-04', 120)), ISDATE('13/01/2005');
--> 4 | 3 | 3 | 3 | 1
SET DATEFORMAT ymd; SELECT CAST('03/04/05' AS date), CAST('03/04/2005' AS date);
SET DATEFORMAT myd; SELECT CAST('03/04/05' AS date);
SET DATEFORMAT dym; SELECT CAST('03/04/05' AS date);
--> 2003-04-05 | 2005-03-04
--> 2004-03-05
--> 2004-05-03
SET DATEFORMAT ddd;
--> error 2741

-- It is the session's own, and one that a call sets ends with the call.
--: on other
SELECT CAST('03/04/05' AS date);
EXEC ('SET DATEFORMAT dmy; SELECT CAST(''03/04/05'' AS date)');
SELECT CAST('03/04/05' AS date);
--> 2005-03-04
--> 2005-04-03
--> 2005-03-04

-- 4 January 2026 is a Sunday. DATEDIFF always counts weeks from Sunday.
DECLARE @day date = '20260104';
SELECT @@DATEFIRST, DATEPART(weekday, @day), DATEPART(week, @day), DATETRUNC(week, @day);
SET DATEFIRST 1;
SELECT @@DATEFIRST, DATEPART(weekday, @day), DATEPART(week, @day), DATETRUNC(week, @day), DATEDIFF(week, '20260103', @day);
--> 7 | 1 | 2 | 2026-01-04
--> 1 | 7 | 1 | 2025-12-29 | 1
SET DATEFIRST 8;
--> error 2742

-- A language sets both.
SET LANGUAGE [British English];
SELECT @@LANGUAGE, @@LANGID, @@DATEFIRST, CAST('03/04/05' AS date), date_format FROM sys.dm_exec_sessions WHERE session_id = @@SPID;
--> British | 23 | 1 | 2005-04-03 | dmy
SET LANGUAGE Deutsch;
--> error 40517

-- What a table stores does not depend on who writes it.
CREATE TABLE days (d datetime, weekday AS DATEPART(weekday, d) PERSISTED);
CREATE UNIQUE INDEX late ON days (d) WHERE d > '2026-01-02';
GO
INSERT days VALUES ('20260104');
SELECT weekday FROM days;
INSERT days VALUES ('20260104');
--> 1
--> error 2601

-- A computed column reads the same with an index as without.
CREATE TABLE dated (s varchar(20), d AS CONVERT(date, s)); INSERT dated VALUES ('01/02/2020');
GO
SET DATEFORMAT dmy; SELECT d FROM dated; CREATE INDEX by_day ON dated (d); SELECT d FROM dated;
--> 2020-01-02
--> 2020-01-02
