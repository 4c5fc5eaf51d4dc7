CREATE TABLE T (Id int IDENTITY PRIMARY KEY, Name varchar(9) NOT NULL, Gone bit NOT NULL DEFAULT 0);
GO
CREATE TRIGGER Naming ON T INSTEAD OF INSERT AS
    SELECT 'instead', Id, Gone FROM inserted;
    INSERT T (Name) SELECT ISNULL(Name, 'none') FROM inserted;
GO
CREATE TRIGGER Added ON T AFTER INSERT AS SELECT 'after', Id, Name FROM inserted;
GO
CREATE TRIGGER Keeping ON T INSTEAD OF DELETE AS UPDATE T SET Gone = 1 WHERE Id IN (SELECT Id FROM deleted);
GO
INSERT T (Name) VALUES (NULL);
DELETE T;
SELECT @@ROWCOUNT, * FROM T;
--> instead | 0 | 0
--> after | 1 | none
--> 1 | 1 | none | 1
CREATE TRIGGER Frozen ON T INSTEAD OF UPDATE AS SELECT d.Name, i.Name FROM inserted i JOIN deleted d ON d.Id = i.Id;
GO
UPDATE T SET Name = 'new';
SELECT Name FROM T;
--> none | new
--> none
