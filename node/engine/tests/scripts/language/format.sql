DECLARE @d datetime2 = '2009-06-15 13:45:30.617', @o datetimeoffset = '2009-06-15 13:45:30 -07:00';
SELECT FORMAT(@d, 'd'), FORMAT(@d, 'D', 'en-US'), FORMAT(@d, 'g'), FORMAT(@d, 'o');
SELECT FORMAT(@d, 'yyyy-MM-dd HH:mm:ss.fff'), FORMAT(@d, 'ddd d MMM yy, h tt'), FORMAT(@d, '''day'' d\d'), FORMAT(@d, 'q');
SELECT FORMAT(@o, 'HH:mm zzz'), FORMAT(@o, 'u');
SELECT FORMAT(CAST('07:35' AS time), 'hh\:mm'), FORMAT(CAST('07:35' AS time), 'hh:mm');
--> 6/15/2009 | Monday, June 15, 2009 | 6/15/2009 1:45 PM | 2009-06-15T13:45:30.6170000
--> 2009-06-15 13:45:30.617 | Mon 15 Jun 09, 1 PM | day 15d | NULL
--> 13:45 -07:00 | 2009-06-15 20:45:30Z
--> 07:35 | NULL

SELECT FORMAT(1234.567, 'N'), FORMAT(-1234.5, 'N0'), FORMAT(123.456, 'C'), FORMAT(-1234, 'D6'), FORMAT(255, 'X4');
SELECT FORMAT(123456789, '###-##-####'), FORMAT(0.45678, '0.00'), FORMAT(0.45678, '#.##'), FORMAT(999.96e0, '#,##0.0');
SELECT FORMAT(1234567890, '#,##0,,'), FORMAT(0.086, '#0.##%'), FORMAT(-1234, '##;(##)'), FORMAT(0, '##;(##);nil');
SELECT FORMAT(7, '000'), FORMAT(-0.001, '0.0'), FORMAT(1.50, 'G'), FORMAT(1.5, 'D'), FORMAT(CAST(NULL AS int), 'N');
--> 1,234.57 | -1,235 | $123.46 | -001234 | 00FF
--> 123-45-6789 | 0.46 | .46 | 1,000.0
--> 1,235 | 8.6% | (1234) | nil
--> 007 | 0.0 | 1.50 | NULL | NULL

SELECT FORMAT(1, 'N', 'de-DE');
--> error 40517
SELECT FORMAT('1', 'N');
--> error 8116
