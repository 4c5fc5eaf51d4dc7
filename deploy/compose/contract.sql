-- What both sites agree on. Each body is an order's id, as text.
CREATE MESSAGE TYPE NewOrder;
CREATE MESSAGE TYPE Confirmation;
CREATE CONTRACT Ordering (NewOrder SENT BY INITIATOR, Confirmation SENT BY TARGET);
