CREATE TABLE p (id int PRIMARY KEY, n int)
CREATE TABLE follows (id int PRIMARY KEY REFERENCES p ON DELETE CASCADE ON UPDATE CASCADE)
CREATE TABLE clears (p int REFERENCES p ON DELETE SET NULL ON UPDATE SET NULL)
CREATE TABLE resets (p int DEFAULT 2 REFERENCES p ON DELETE SET DEFAULT, INDEX ix (p))
INSERT p (id) VALUES (1), (2), (3)
INSERT follows VALUES (1), (2), (3)
UPDATE p SET id = id + 1
INSERT clears VALUES (4)
INSERT resets VALUES (4)
DELETE p WHERE id = 4
SELECT (SELECT SUM(id) FROM follows), (SELECT p FROM clears), (SELECT p FROM resets)
--> 5 | NULL | 2
DELETE p WHERE id = 2
UPDATE p SET id = 9 WHERE id = 2
--> error 547
--> error 547

-- A child's insert holds up its parent's delete, but not a change of its other columns.
CREATE TABLE holds (p int REFERENCES p)
BEGIN TRAN INSERT holds VALUES (3)
--: on other
UPDATE p SET n = 1 WHERE id = 3
GO
DELETE p WHERE id = 3
--: blocks
--: on main
COMMIT
--: resume other
--> error 547
DELETE holds
BEGIN TRAN DELETE p WHERE id = 3
--: on other
INSERT holds VALUES (3)
--: blocks
--: on main
COMMIT
--: resume other
--> error 547
