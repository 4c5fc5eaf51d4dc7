:connect shop
:setvar service Till
:r parts/site.sql
:connect depot
:setvar service Stock
:r parts/site.sql
:connect bank
:setvar service Ledger
:r parts/site.sql

GRANT SEND ON SERVICE::Ledger TO NODE shop
GO
:connect shop
EXEC Tell 'Ledger', 'granted'
GO
:connect depot
EXEC Tell 'Ledger', 'waits'
GO
:eventually
EXEC ExpectHeld '%TO NODE%depot%'
GO
:connect bank
:eventually
EXEC ExpectQueued 'shop:granted'
GO
REVOKE SEND ON SERVICE::Ledger FROM NODE shop
DENY SEND ON SERVICE::Ledger TO NODE SHOP
IF (SELECT STRING_AGG(state_desc, ' ') FROM duologue.node_permissions) <> 'DENY' THROW 50000, 'the view is wrong', 1
GO
:connect shop
EXEC Tell 'Ledger', 'denied', @is_new = 1
GO
:eventually
IF NOT EXISTS (SELECT * FROM Inbox WHERE CAST(message_body AS nvarchar(max)) LIKE '%-8494%') THROW 50000, 'no error has come', 1
GO
:connect bank
:eventually
EXEC ExpectQueued 'shop:granted depot:waits'
GO
