-- value(), query() and exist(), on variables, columns and expressions.
DECLARE @x xml = N'<trip no="7"><stop km="1.5">Åby</stop><stop km="12">Berg</stop><note/></trip>';
SELECT @x.value('/trip[1]/@no', 'int'), @x.value('(//stop)[2]', 'nvarchar(3)'), @x.value('sum(//@km)', 'decimal(5, 1)');
SELECT @x.value('(//bus)[1]', 'int'), @x.value('(//note)[1]', 'int'), @x.value('(//note/text())[1]', 'int');
SELECT @x.query('//stop[@km > 2]'), @x.query('//stop').value('count(*)', 'int'), DATALENGTH(CAST(@x.query('bus') AS nvarchar(9)));
SELECT @x.exist('//note'), @x.exist('//bus'), @x.exist('false()');
SET @x = NULL;
SELECT @x.value('.', 'int'), @x.query('.'), @x.exist('.');
--> 7 | Ber | 13.5
--> NULL | 0 | NULL
--> <stop km="12">Berg</stop> | 2 | 0
--> 1 | 0 | 1
--> NULL | NULL | NULL

-- A query reads T-SQL's values afresh each time.
DECLARE @x xml = '<v>a</v><v>b</v>', @i int = 1, @none int;
WHILE @i <= 2
BEGIN
    PRINT @x.value('(/v[sql:variable("@i")])[1]', 'char(1)');
    SELECT @i += 1, @x = '<v>c</v><v>d</v>';
END
SELECT t.k, @x.exist('/v[. = sql:column("t.k")]') FROM (VALUES ('c'), ('C')) t (k);
SELECT @x.exist('sql:variable("@none")');
--> print a
--> print d
--> c | 1
--> C | 0
--> 0

-- Base64, both ways.
DECLARE @bytes varbinary(9) = 0x0102FF, @text varchar(9) = 'AQL/';
SELECT CAST('' AS xml).value('xs:base64Binary(sql:variable("@bytes"))', 'varchar(max)'),
       CAST('' AS xml).value('xs:base64Binary(sql:variable("@text"))', 'varbinary(max)');
--> AQL/ | 0x0102FF

-- A name matches only in its namespace.
DECLARE @x xml = '<a xmlns="urn:one"><b>5</b></a>';
SELECT @x.value('(/a/b)[1]', 'int'), @x.value('declare namespace n="urn:one"; (/n:a/n:b)[1]', 'int');
WITH XMLNAMESPACES (DEFAULT 'urn:one', 'urn:one' AS p) SELECT @x.value('(/a/b)[1]', 'int'), (SELECT @x.exist('/p:a'));
DECLARE @t TABLE (n int);
WITH XMLNAMESPACES ('urn:one' AS p) INSERT @t SELECT @x.value('(//p:b)[1]', 'int');
SELECT n FROM @t;
--> NULL | 5
--> 5 | 1
--> 5

DECLARE @x xml = '<a/>'; SELECT @x.value('/a', 'int');
--> error 2389
DECLARE @x xml = '<a/>'; SELECT @x.exist('/p:a');
--> error 2229
DECLARE @x xml = '<a/>'; SELECT @x.exist('');
--> error 6306
DECLARE @x xml = '<a/>'; SELECT @x.exist('sql:variable("@y")');
--> error 9501
DECLARE @x xml = '<a/>'; SELECT @x.exist('sql:variable("@x")');
--> error 9342
DECLARE @x varchar(9) = '<a/>'; SELECT @x.exist('/a');
--> error 258
WITH XMLNAMESPACES ('urn:a' AS p, 'urn:b' AS p) SELECT 1;
--> error 6869
