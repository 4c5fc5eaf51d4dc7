SELECT 1 a, CAST('<x/>' AS xml) b, NULL c, 2 [d e], 3 [4_x] FOR XML RAW;
SELECT 1 a, 2 a, 0x01 b FOR XML RAW('r'), ROOT('all'), ELEMENTS, BINARY BASE64;
--> <row a="1" d_x0020_e="2" _x0034__x005F_x="3"><b><x/></b></row>
--> <all><r><a>1</a><a>2</a><b>AQ==</b></r></all>

CREATE TABLE dbo.Team (id int, name varchar(9));
CREATE TABLE dbo.Player (team int, name varchar(9));
INSERT dbo.Team VALUES (1, 'Red'), (2, 'Blue');
INSERT dbo.Player VALUES (1, 'Ann'), (1, 'Bo');
GO

-- AUTO names an element for each table as FROM writes it, and nests them in the order of the columns.
SELECT * FROM dbo.Team WHERE id = 1 FOR XML AUTO;
SELECT name FROM Team ORDER BY id FOR XML AUTO, ELEMENTS, TYPE;
SELECT 0 first, t.id, p.name, LEN(p.name) size, t.name FROM Team t LEFT JOIN Player p ON p.team = t.id
ORDER BY t.id, p.name FOR XML AUTO;
SELECT team, COUNT(*) n FROM Player GROUP BY team FOR XML AUTO;
DECLARE @t TABLE (n int);
INSERT @t VALUES (1), (1);
SELECT n FROM @t FOR XML AUTO;
--> <dbo.Team id="1" name="Red"/>
--> <Team><name>Red</name></Team><Team><name>Blue</name></Team>
--> <t first="0" id="1" name="Red"><p name="Ann" size="3"/><p name="Bo" size="2"/></t><t first="0" id="2" name="Blue"><p/></t>
--> <Player team="1" n="2"/>
--> <_x0040_t n="1"/><_x0040_t n="1"/>

SELECT 1 FOR XML RAW;
--> error 6809
SELECT 1 a, 2 a FOR XML RAW;
--> error 6810
SELECT 0x01 a FOR XML RAW;
--> error 6829
SELECT 1 a FOR XML AUTO;
--> error 6800
