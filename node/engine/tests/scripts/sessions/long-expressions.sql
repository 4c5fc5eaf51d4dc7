-- One expression that would take hours lets other sessions run, and can be cancelled.
SELECT IIF(REPLICATE(CAST('x' AS varchar(max)), 200000) LIKE '%' + REPLICATE('_', 7000) + 'y%', 1, 0);
--: spins
--: on other
SELECT 1;
--> 1
--: cancel main
--> cancelled
--: on main
DECLARE @x xml = REPLICATE(CAST('<a/>' AS varchar(max)), 3000);
SELECT @x.value('count(/a[count(/a[count(/a) > 0]) > 0])', 'int');
--: spins
--: on other
SELECT 2;
--> 2
--: cancel main
--> cancelled
