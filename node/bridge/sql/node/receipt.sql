SELECT outbox_id, handle, error_code, description FROM duologue_bridge.outcomes WHERE bridge = @bridge ORDER BY place;
SELECT priority, group_id, handle, sequence, service, contract, type, validation, body, enqueued, encoding, subject, traceparent
FROM duologue_bridge.messages WHERE bridge = @bridge ORDER BY place;
SELECT bytes FROM duologue_bridge.pieces WHERE bridge = @bridge ORDER BY start;
