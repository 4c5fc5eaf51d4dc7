-- No index gives the order, yet each session locks only the row that it gets.
CREATE TABLE Work (Id int PRIMARY KEY, Urgency int, Kind char(1));
INSERT Work VALUES (1, 1, 'a'), (2, 5, 'a'), (3, 4, 'a'), (4, 3, 'a'), (5, 9, 'b'), (6, 2, 'a');
GO
BEGIN TRAN; SELECT TOP (1) Id FROM Work WITH (UPDLOCK, READPAST) WHERE Kind = 'a' ORDER BY Urgency DESC;
--> 2
--: on second
DECLARE @id int;
BEGIN TRAN; SELECT TOP (1) @id = Id FROM Work WITH (UPDLOCK, READPAST) WHERE Kind = 'a' ORDER BY Urgency DESC;
SELECT @id;
--> 3
--: on third
BEGIN TRAN;
WITH next AS (SELECT TOP (1) * FROM Work WITH (READPAST) WHERE Kind = 'a' ORDER BY Urgency DESC)
DELETE next OUTPUT deleted.Id;
--> 4
--: on fourth
BEGIN TRAN; DELETE TOP (1) Work WITH (READPAST) OUTPUT deleted.Id WHERE Id > 1;
--> 5
--: on fifth
SELECT Id FROM Work WITH (UPDLOCK, READPAST) ORDER BY Id;
--> 1
--> 6
-- An update lock admits a shared one.
SELECT Id FROM Work WITH (READPAST) ORDER BY Id;
--> 1
--> 2
--> 3
--> 6
SELECT Id FROM Work WITH (READPAST, HOLDLOCK);
--> error 650
SELECT Id FROM Work WITH (NOLOCK, UPDLOCK);
--> error 1047
