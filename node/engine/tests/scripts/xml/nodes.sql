-- nodes() gives a row for each node, which is the context of the methods called on it.
DECLARE @x xml = '<day n="1"><job>b</job><job>a</job></day><day n="2"/>';
SELECT j.value('../@n', 'int'), j.value('.', 'char(1)'), j.query('.'), j.value('count(/day)', 'int')
FROM @x.nodes('/day/job') t (j) ORDER BY j.value('.', 'char(1)');
SELECT a.value('local-name(.)', 'sysname'), a.value('.', 'int') FROM @x.nodes('//@*') t (a) WHERE a.exist('.[. > 1]') = 1;
SELECT d.n.value('@n', 'int'), j.n.value('.', 'char(1)'), IIF(j.n IS NULL, 'idle', 'busy')
FROM @x.nodes('day') d (n) OUTER APPLY d.n.nodes('job') j (n);
SET @x = NULL;
SELECT COUNT(*) FROM @x.nodes('*') t (n);
--> 1 | a | <job>a</job> | 2
--> 1 | b | <job>b</job> | 2
--> n | 2
--> 1 | b | busy
--> 1 | a | busy
--> 2 | NULL | idle
--> 0

DECLARE @t TABLE (id int, body xml);
INSERT @t VALUES (1, '<v>1</v><v>2</v>'), (2, NULL), (3, '<v>3</v><v>4</v>');
SELECT id, SUM(v.value('.', 'int')) FROM @t CROSS APPLY body.nodes('v') n (v) GROUP BY id ORDER BY id;
SELECT id, v.value('.', 'int') FROM @t t CROSS APPLY t.body.nodes('v[. = sql:column("id")]') n (v);
SELECT id, n.v.query('.') FROM @t t JOIN (SELECT CAST('<v>2</v>' AS xml)) d (x) CROSS APPLY d.x.nodes('v') n (v)
    ON n.v.value('.', 'int') = id;
--> 1 | 3
--> 3 | 7
--> 1 | 1
--> 3 | 3
--> 2 | <v>2</v>

DECLARE @x xml = '<v>z</v><v>a</v>';
SELECT ROW_NUMBER() OVER (ORDER BY v), v.value('.', 'char(1)') FROM @x.nodes('v') t (v) ORDER BY 2;
--> 2 | a
--> 1 | z

-- A long document is read once, not once for each row.
DECLARE @x xml = '<r k="2">' + REPLICATE(CAST('<i n="1">3</i>' AS varchar(max)), 20000) + '</r>';
SELECT SUM(i.value('@n', 'int') + i.value('.', 'int') + i.value('../@k', 'int') + @x.value('(/r/i)[1]', 'int'))
FROM @x.nodes('/r/i') t (i);
--> 180000

DECLARE @x xml = '<a/>'; SELECT n FROM @x.nodes('a') t (n);
--> error 493
DECLARE @x xml = '<a/>'; SELECT * FROM @x.nodes('a') t (n);
--> error 493
DECLARE @x xml = '<a/>'; SELECT (SELECT CAST(n AS varchar(9))) FROM @x.nodes('a') t (n);
--> error 493
DECLARE @x xml = '<a/>'; SELECT 1 FROM @x.nodes('count(a)') t (n);
--> error 2374
