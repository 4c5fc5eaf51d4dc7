CREATE TABLE Outside (N int);
CREATE TABLE Inside (N int);
GO
CREATE TRIGGER OnOutside ON Outside AFTER INSERT AS
    INSERT Outside SELECT -N FROM inserted;
    INSERT Inside SELECT N + 1 FROM inserted;
    SELECT 'outside', N, TRIGGER_NESTLEVEL() FROM inserted;
GO
CREATE TRIGGER OnInside ON Inside AFTER INSERT AS
    SELECT 'inside', N, TRIGGER_NESTLEVEL(), TRIGGER_NESTLEVEL(@@PROCID) FROM inserted;
GO
INSERT Outside VALUES (1);
SELECT COUNT(*), TRIGGER_NESTLEVEL() FROM Outside;
--> inside | 2 | 2 | 1
--> outside | 1 | 1
--> 2 | 0
-- Two triggers can fire one another, up to the limit of nested calls.
ALTER TRIGGER OnInside ON Inside AFTER INSERT AS INSERT Outside VALUES (0);
GO
INSERT Outside VALUES (1);
--> error 217
SELECT COUNT(*) FROM Outside;
--> 2
