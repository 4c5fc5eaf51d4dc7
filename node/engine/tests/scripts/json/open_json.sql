-- Without WITH, a row for each entry, repeated keys too.
SELECT * FROM OPENJSON('{"a":null,"a":"x\/","n":1.0,"t":false,"l":[1, 2],"o":{}}');
SELECT [key], value FROM OPENJSON('{"l":[7,8]}', '$.l');
SELECT COUNT(*) FROM OPENJSON('{"a":1,"A":2}') WHERE [key] = 'a';
SELECT COUNT(*) FROM OPENJSON(NULL);
--> a | NULL | 0
--> a | x/ | 1
--> n | 1.0 | 2
--> t | false | 3
--> l | [1, 2] | 4
--> o | {} | 5
--> 0 | 7
--> 1 | 8
--> 1
--> 0

-- With it, a row for each element, or one for an object.
SELECT * FROM OPENJSON('{"n":"12","b":true,"x":"AQI=","o":{"s":"long"}}')
WITH (n int, b bit, x varbinary(9), s varchar(2) '$.o.s', o nvarchar(max) AS JSON, flat int '$.o', N2 int);
SELECT n FROM OPENJSON('[1,2]') WITH (n int '$') AS j;
--> 12 | 1 | 0x0102 | lo | {"s":"long"} | NULL | NULL
--> 1
--> 2

SELECT o.id, l.value
FROM OPENJSON('[{"id":1,"lines":[5,6]},{"id":2}]') WITH (id int, lines nvarchar(max) AS JSON) o
OUTER APPLY OPENJSON(o.lines) l;
--> 1 | 5
--> 1 | 6
--> 2 | NULL

SELECT COUNT(*) FROM OPENJSON('{"a":1}', '$.a');
--> 0
SELECT COUNT(*) FROM OPENJSON('{"a":1}', 'strict $.a');
--> error 13611
SELECT * FROM OPENJSON('{}') WITH (a int 'strict $.a');
--> error 13608
SELECT COUNT(*) FROM OPENJSON('[1] x');
--> error 13609
SELECT * FROM OPENJSON('{}') WITH (a varchar(9) AS JSON);
--> error 13618
SELECT * FROM OPENJSON(@undeclared);
--> error 137
