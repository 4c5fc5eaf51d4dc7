DECLARE @a int, @b varchar(3) = 'abcdef', @c varchar = 'xyz';
SELECT @a, @b, @c, @B;
--> NULL | abc | x | abc

DECLARE @n int = 10;
SET @n += 5; SET @n -= 1; SET @n *= 3; SET @n /= 4; SET @n %= 7; SET @n |= 4; SET @n &= 6; SET @n ^= 3;
SELECT @n;
--> 5

-- DECLARE in a loop runs only its initialiser again.
DECLARE @i int = 0;
WHILE @i < 3
BEGIN
    DECLARE @kept int, @fresh int = 0;
    SELECT @kept = ISNULL(@kept, 0) + 1, @fresh += 1, @i += 1;
END
SELECT @kept, @fresh;
--> 3 | 1

-- No row leaves a variable alone, unless a subquery stands for it. Of several rows the last wins.
DECLARE @v int = 7, @list varchar(20) = '';
SELECT @v = 1 WHERE 1 = 0;
SELECT @v;
SET @v = (SELECT 1 WHERE 1 = 0);
SELECT @v;
SELECT @v = n, @list += CAST(n AS varchar) FROM (VALUES (2), (3), (1)) t (n) ORDER BY n DESC;
SELECT @v, @list;
--> 7
--> NULL
--> 1 | 321

-- These stop the batch before it starts.
PRINT 'never';
IF 1 = 0 SELECT 1 WHERE EXISTS (SELECT @missing);
--> error 137 at line 2
PRINT 'never'; SET @late = 1; DECLARE @late int;
--> error 137
PRINT 'never'; DECLARE @twice int; DECLARE @TWICE int;
--> error 134
PRINT 'never'; SELECT * FROM @rows;
--> error 1087
PRINT 'never'; DECLARE @x nothing;
--> error 2715
