CREATE TABLE Note (n int);
CREATE TABLE Other (n int);
GO
CREATE VIEW Broken AS SELECT n FROM Missing;
--> error 208
CREATE VIEW Broken AS SELECT n + 1 FROM Note;
--> error 4511
CREATE VIEW Broken AS SELECT n, n FROM Note;
--> error 4506
CREATE VIEW Broken (a, b) AS SELECT n FROM Note;
--> error 8159

CREATE TRIGGER Watch ON Missing AFTER INSERT AS PRINT 1;
--> error 8197
CREATE TRIGGER Watch ON Note INSTEAD OF INSERT, DELETE AS PRINT 1;
GO
CREATE TRIGGER Second ON Note INSTEAD OF DELETE AS PRINT 2;
--> error 2111
ALTER TRIGGER Watch ON Other AFTER INSERT AS PRINT 1;
--> error 2110
DISABLE TRIGGER Watch ON Note;
ENABLE TRIGGER ALL ON Note;
ENABLE TRIGGER Watch ON Other;
--> error 1088

-- Triggers go with their table.
SELECT SIGN(OBJECT_ID('Watch', 'TR'));
DROP TABLE Note;
SELECT OBJECT_ID('Watch');
--> 1
--> NULL

-- What an INSTEAD OF trigger is given may have NULL where the table takes none.
CREATE TABLE filled_in (n int NOT NULL);
GO
CREATE TRIGGER fill_in ON filled_in INSTEAD OF INSERT AS
    SELECT n INTO #given FROM inserted; INSERT filled_in SELECT ISNULL(n, 7) FROM #given;
GO
INSERT filled_in VALUES (NULL); SELECT n FROM filled_in;
--> 7
