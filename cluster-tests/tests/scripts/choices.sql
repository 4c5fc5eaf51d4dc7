:connect hub
:setvar service Ledger
:r parts/site.sql
:connect north
:setvar service Till
:r parts/site.sql
:connect south
:setvar service Till
:r parts/site.sql

-- A reply goes to the node that began the dialog, though two have its service.
EXEC Tell 'Ledger', 'sale'
GO
:connect hub
:eventually
EXEC ExpectQueued 'south:sale'
GO
:eventually
IF (SELECT SUM(services) FROM duologue.nodes) < 3 THROW 50000, 'a listing is missing', 1
GO
EXEC Tell 'Till', 'thanks'
EXEC Tell 'Till', 'prices', @is_new = 1
GO
:eventually
EXEC ExpectHeld '%north, south%'
GO
CREATE ROUTE North WITH SERVICE_NAME = 'Till', ADDRESS = 'NODE://north'
GO
:connect north
:eventually
EXEC ExpectQueued 'hub:prices'
GO
:connect south
:eventually
EXEC ExpectQueued 'hub:thanks'
GO

-- The route does not take that dialog's later replies away.
:connect hub
DECLARE @h uniqueidentifier = (SELECT TOP (1) conversation_handle FROM Inbox);
SEND ON CONVERSATION @h ('again')
GO
:connect south
:eventually
EXEC ExpectQueued 'hub:thanks hub:again'
GO
