-- The names of the columns are paths. Neighbours share the elements that their paths have in common.
SELECT 1 [@id], 'x' [a/@k], 2 [a/b], 3 [a/c], 4 d, 5 [a/b] FOR XML PATH;
SELECT 1 a, 2 a, NULL, 3 a, 4, 5 [*], 6 [text()], 'c' [comment()], 'd' [processing-instruction(p)] FOR XML PATH('r'), ROOT;
SELECT n [data()] FROM (VALUES (1), (2)) t (n) FOR XML PATH(''), ROOT('all');
SELECT '<"&' [@a], '<"&' b, CHAR(1) c FOR XML PATH;
--> <row id="1"><a k="x"><b>2</b><c>3</c></a><d>4</d><a><b>5</b></a></row>
--> <root><r><a>12</a><a>3</a>456<!--c--><?p d?></r></root>
--> <all>1 2</all>
--> <row a="&lt;&quot;&amp;"><b>&lt;"&amp;</b><c>&#x01;</c></row>

-- NULL, the empty string, and no rows.
SELECT NULL [@a], NULL b, '' c FOR XML PATH;
SELECT '' c FOR XML PATH, TYPE;
SELECT NULL [@a], NULL b FOR XML PATH, ELEMENTS XSINIL;
SELECT 1 a WHERE 1 = 0 FOR XML PATH, ROOT;
SELECT (SELECT 1 a WHERE 1 = 0 FOR XML PATH, ROOT), (SELECT 1 a WHERE 1 = 0 FOR XML PATH, TYPE);
--> <row><c></c></row>
--> <row><c/></row>
--> <row xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><b xsi:nil="true"/></row>
--> NULL | NULL

-- Without TYPE a subquery is text, which is escaped.
SELECT (SELECT 1 b FOR XML PATH(''), TYPE) a, (SELECT 1 b FOR XML PATH('')) a2, (SELECT 1 b FOR XML PATH(''), TYPE) FOR XML PATH;
--> <row><a><b>1</b></a><a2>&lt;b&gt;1&lt;/b&gt;</a2><b>1</b></row>

-- Joining strings.
DECLARE @t TABLE (k int, s varchar(9));
INSERT @t VALUES (1, 'b&c'), (1, 'a'), (2, 'd');
SELECT k, STUFF((SELECT ', ' + s FROM @t WHERE k = o.k ORDER BY s FOR XML PATH('')), 1, 2, '') FROM @t o GROUP BY k ORDER BY k;
SELECT (SELECT s + ';' FROM @t ORDER BY s FOR XML PATH(''), TYPE).value('.', 'varchar(max)');
SELECT list FROM (VALUES (2), (3)) o (k) CROSS APPLY (SELECT s FROM @t WHERE k = o.k FOR XML PATH('')) l (list);
--> 1 | a, b&amp;c
--> 2 | d
--> a;b&c;d;
--> <s>d</s>
--> NULL

-- FOR XML takes the whole of a UNION, and sees the tables of WITH.
SELECT 2 n UNION SELECT 1 UNION SELECT 2 ORDER BY n FOR XML PATH('');
WITH XMLNAMESPACES ('urn:p' AS p), c (n) AS (SELECT 1) SELECT n [p:n] FROM c FOR XML PATH;
DECLARE @x xml;
WITH c (x) AS (SELECT 1 n UNION ALL SELECT 2 FOR XML PATH(''), TYPE) SELECT @x = x FROM c;
SELECT @x;
--> <n>1</n><n>2</n>
--> <row xmlns:p="urn:p"><p:n>1</p:n></row>
--> <n>1</n><n>2</n>

-- The text of each type.
SELECT CAST(1 AS bit) a, 1.50 b, $2 c, 1.5e0 d, 0x0102FF e, CAST('6f9619ff-8b86-d011-b42d-00c04fc964ff' AS uniqueidentifier) f
FOR XML PATH('');
SELECT CAST('2024-02-03' AS date) a, CAST('2024-02-03 04:05' AS datetime) b, CAST('2024-02-03 04:05:06.7' AS datetime) c,
       CAST('2024-02-03 04:05 +01:00' AS datetimeoffset(0)) d, CAST('2024-02-03 04:05' AS datetimeoffset(0)) e, CAST('04:05' AS time(0)) f
FOR XML PATH('');
--> <a>1</a><b>1.50</b><c>2.0000</c><d>1.500000000000000e+000</d><e>AQL/</e><f>6F9619FF-8B86-D011-B42D-00C04FC964FF</f>
--> <a>2024-02-03</a><b>2024-02-03T04:05:00</b><c>2024-02-03T04:05:06.700</c><d>2024-02-03T04:05:00+01:00</d><e>2024-02-03T04:05:00Z</e><f>04:05:00</f>

-- Each FOR XML declares the namespaces on its outermost elements. An xml value keeps its own.
WITH XMLNAMESPACES ('urn:p' AS p, DEFAULT 'urn:d')
SELECT 1 [@p:a], (SELECT 2 b FOR XML PATH(''), TYPE), CAST('<c/>' AS xml) FOR XML PATH('p:r'), ROOT('top');
--> <top xmlns="urn:d" xmlns:p="urn:p"><p:r p:a="1"><b xmlns="urn:d" xmlns:p="urn:p">2</b><c xmlns=""/></p:r></top>

SELECT 1 a, 2 [@b] FOR XML PATH;
--> error 6852
SELECT 1 [a/b], 2 [a/@c] FOR XML PATH;
--> error 6852
SELECT 1 [@a], 2 [@a] FOR XML PATH;
--> error 6810
SELECT 1 [@a] FOR XML PATH('');
--> error 6864
SELECT 1 [a b] FOR XML PATH;
--> error 6850
SELECT 1 a FOR XML PATH('1');
--> error 6856
SELECT 1 a FOR XML PATH, ROOT('a b');
--> error 6857
SELECT 1 [a//b] FOR XML PATH;
--> error 6849
SELECT 1 [p:a] FOR XML PATH;
--> error 6846
SELECT CAST('' AS xml) [@a] FOR XML PATH;
--> error 6851
SELECT 1 a FOR XML PATH, ROOT('');
--> error 6861
SELECT CHAR(1) a FOR XML PATH, TYPE;
--> error 6841
DECLARE @x xml; SELECT @x = 1 FOR XML PATH;
--> error 6819
DECLARE @t TABLE (x xml); INSERT @t SELECT 1 a FOR XML PATH;
--> error 6819
SELECT 1 a INTO #t FOR XML PATH;
--> error 6819
