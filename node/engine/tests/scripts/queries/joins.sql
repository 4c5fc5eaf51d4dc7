CREATE TABLE person (id int, name varchar(10));
CREATE TABLE pet (owner bigint, name varchar(10));
INSERT person VALUES (1, 'Ann'), (2, 'Bo'), (NULL, 'Cy');
INSERT pet VALUES (1, 'Rex'), (1, 'Tom'), (3, 'bo'), (NULL, 'Zed');
GO
SELECT p.name, pet.name FROM person p JOIN pet ON owner = p.id ORDER BY 2;
--> Ann | Rex
--> Ann | Tom

SELECT p.name, q.name FROM person p LEFT JOIN pet q ON p.id = q.owner AND q.name <> 'Rex' ORDER BY p.name;
--> Ann | Tom
--> Bo | NULL
--> Cy | NULL

SELECT p.name, q.name FROM person p FULL JOIN pet q ON p.id = q.owner ORDER BY p.name, q.name;
--> NULL | bo
--> NULL | Zed
--> Ann | Rex
--> Ann | Tom
--> Bo | NULL
--> Cy | NULL

SELECT COUNT(*), COUNT(id) FROM person RIGHT JOIN pet ON id > owner;
SELECT COUNT(*) FROM person CROSS JOIN pet, (SELECT 1 AS one) x;
SELECT master.dbo.person.id, pet.* FROM master..person JOIN dbo.pet ON dbo.person.name = pet.name;
--> 4 | 2
--> 12
--> 2 | 3 | bo

SELECT name FROM person, pet;
--> error 209
SELECT person.name FROM person p;
--> error 4104
SELECT p.age FROM person p;
--> error 207
SELECT 1 FROM person, person;
--> error 1013
SELECT * FROM (SELECT 1) t;
--> error 8155
