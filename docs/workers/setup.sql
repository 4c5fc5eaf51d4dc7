-- What both workers expect. A shop sends an Order, and the worker answers with a Receipt. Bodies are UTF-8.
CREATE MESSAGE TYPE [Order];
CREATE MESSAGE TYPE Receipt;
CREATE CONTRACT Shipping ([Order] SENT BY INITIATOR, Receipt SENT BY TARGET);
CREATE QUEUE Receipts;
CREATE QUEUE Orders WITH POISON_MESSAGE_HANDLING (STATUS = ON, ACTION = RETRY);
CREATE SERVICE Shop ON QUEUE Receipts;
CREATE SERVICE Depot ON QUEUE Orders (Shipping);
GO
-- A SEND to a shop that has left would fail, and so put the order back into the queue.
CREATE PROCEDURE Reply @dialog uniqueidentifier, @receipt varbinary(max) AS
    IF EXISTS (SELECT * FROM sys.conversation_endpoints WHERE conversation_handle = @dialog AND state = 'CO')
        SEND ON CONVERSATION @dialog MESSAGE TYPE Receipt (@receipt);
