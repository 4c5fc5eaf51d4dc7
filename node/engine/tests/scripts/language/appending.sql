-- Appending in place changes neither a copy of the variable nor an operand that reads it.
DECLARE @s nvarchar(max) = REPLICATE(CAST(N'é' AS nvarchar(max)), 5000), @copy nvarchar(max);
SET @s += N'a';
SET @copy = @s;
SET @s = @s + N'b' + RIGHT(@s, 1);
SELECT RIGHT(@copy, 2), LEN(@copy), RIGHT(@s, 4), LEN(@s), CHARINDEX(N'b', @s, 4000);
--> éa | 5001 | éaba | 5003 | 5002
-- A failure half way leaves the variable as it was, and a NULL makes it NULL.
DECLARE @s varchar(max) = REPLICATE('x', 8000), @zero int = 0;
SET @s = @s + 'y' + CAST(1 / @zero AS varchar(9));
SELECT LEN(@s);
SET @s = @s + 'y' + NULL;
SELECT @s;
--> error 8134
--> 8000
--> NULL
DECLARE @b varbinary(max) = 0x01, @copy varbinary(max);
SET @b += 0x02;
SET @copy = @b;
SET @b += 0x03;
SELECT @copy, @b;
--> 0x0102 | 0x010203
-- Copying the string in each round would take minutes.
DECLARE @s varchar(max) = REPLICATE(CAST('x' AS varchar(max)), 30000000), @i int = 0, @at bigint = 29990000;
WHILE @i < 5000 SELECT @s += 'y,', @i += 1;
WHILE CHARINDEX(',', @s, @at + 1) > 0 SELECT @at = CHARINDEX(',', @s, @at + 1), @i -= 1;
SELECT @i, @at;
--> 0 | 30010000
