-- Browse mode names each column's table, and adds the keys that the select list lacks.
CREATE TABLE ships (id int PRIMARY KEY, name varchar(9));
CREATE TABLE crates (ship int, place int, size int, PRIMARY KEY (ship, place));
CREATE TABLE notes (ship int);
GO
CREATE PROCEDURE browse_of @query nvarchar(max) AS
SELECT name, source_table, source_column, is_part_of_unique_key, is_hidden
FROM sys.dm_exec_describe_first_result_set(@query, NULL, 1);
GO
EXEC browse_of 'SELECT place AS p, size + 1 AS more, name FROM crates JOIN ships ON id = ship ORDER BY size';
--> p | crates | place | 1 | 0
--> more | NULL | NULL | NULL | 0
--> name | ships | name | 0 | 0
--> ship | crates | ship | 1 | 1
--> id | ships | id | 1 | 1

-- A key that does not tell the result's rows apart is not marked.
EXEC browse_of 'SELECT id FROM ships JOIN notes ON id = ship';
EXEC browse_of 'SELECT ship FROM crates GROUP BY ship';
EXEC browse_of 'SELECT ship FROM (SELECT ship FROM crates) c';
--> id | ships | id | 0 | 0
--> ship | crates | ship | 0 | 0
--> ship | crates | ship | 0 | 0

-- One text has a plan for each setting.
INSERT ships VALUES (7, 'Ark');
EXEC ('SELECT name FROM ships');
SET NO_BROWSETABLE ON; EXEC ('SELECT name FROM ships'); SET NO_BROWSETABLE OFF;
EXEC ('SELECT name FROM ships');
SELECT name FROM ships FOR BROWSE;
--> Ark
--> Ark | 7
--> Ark
--> Ark | 7
