-- A sort may not take all memory. The rows share one value, so the test itself takes little.
DECLARE @big varbinary(max) = CAST(REPLICATE(CAST('x' AS varchar(max)), 1000000) AS varbinary(max));
DECLARE @t TABLE (n int);
INSERT @t VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9);
SELECT @big FROM @t a, @t b, @t c ORDER BY a.n;
SELECT DATALENGTH(v) FROM (SELECT TOP (1) @big AS v FROM @t a, @t b, @t c ORDER BY a.n) t;
--> error 701
--> 1000000
