:connect hub
:setvar service Ledger
:r parts/site.sql
:connect shop
:setvar service Till
:r parts/site.sql
:connect depot
:setvar service Stock
:r parts/site.sql

:connect shop
EXEC Tell 'Stock', 'one'
GO
:connect depot
:eventually
EXEC ExpectQueued 'shop:one'
GO

:cut shop depot
:connect shop
EXEC Tell 'Stock', 'two'
GO
:eventually
EXEC ExpectHeld '%cut for a test%'
GO
:kill shop
:kill depot
:start shop
:start depot
:heal shop depot
:connect depot
:eventually
EXEC ExpectQueued 'shop:one shop:two'
GO

-- Members go on without the first node, also after a restart, and hear of new services.
:kill hub
:kill shop
:start shop
EXEC Tell 'Till', 'reply'
CREATE SERVICE Returns ON QUEUE Inbox ([DEFAULT])
GO
:connect shop
EXEC Tell 'Returns', 'three'
GO
:eventually
EXEC ExpectQueued 'depot:reply'
GO
:connect depot
:eventually
EXEC ExpectQueued 'shop:one shop:two shop:three'
GO
