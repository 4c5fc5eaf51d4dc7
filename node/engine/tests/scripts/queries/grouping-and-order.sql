CREATE TABLE sale (shop varchar(5), amount int);
INSERT sale VALUES ('east', 10), ('EAST', 10), ('east', 5), ('west', NULL), (NULL, 1), (NULL, 2);
GO
SELECT UPPER(shop), COUNT(*), COUNT(amount), COUNT(DISTINCT amount), SUM(amount), AVG(amount), MIN(amount)
FROM sale GROUP BY shop ORDER BY shop;
--> NULL | 2 | 2 | 2 | 3 | 1 | 1
--> EAST | 3 | 3 | 2 | 25 | 8 | 5
--> WEST | 1 | 0 | 0 | NULL | NULL | NULL

SELECT COUNT(*), MAX(amount) FROM sale WHERE 1 = 0;
SELECT COUNT(*) FROM sale WHERE 1 = 0 GROUP BY shop;
SELECT COUNT(*);
--> 0 | NULL
--> 1

SELECT s.amount % 2 * 10, SUM(DISTINCT amount) FROM sale s GROUP BY amount % 2 HAVING COUNT(amount) > 0 ORDER BY COUNT(*);
--> 10 | 6
--> 0 | 12

SELECT DISTINCT LOWER(shop) AS s FROM sale ORDER BY s DESC;
--> west
--> east
--> NULL

DECLARE @n int = 2;
SELECT TOP (@n) amount FROM sale WHERE amount IS NOT NULL ORDER BY shop, -amount;
SELECT TOP (0) amount FROM sale ORDER BY amount;
SELECT COUNT(*) FROM (SELECT TOP 4 * FROM sale) t;
--> 2
--> 1
--> 4

SELECT amount FROM sale GROUP BY shop;
--> error 8120
SELECT amount, COUNT(*) FROM sale;
--> error 8120
SELECT 1 FROM sale WHERE SUM(amount) > 1;
--> error 147
SELECT MAX(SUM(amount)) FROM sale;
--> error 130
SELECT DISTINCT shop FROM sale ORDER BY amount;
--> error 145
SELECT shop FROM sale ORDER BY 2;
--> error 108
