-- For each row of the outbox that has begun a dialog or been refused: its id, the node's handle, and the error.
-- Gives the dialogs that have failed with this.
WITH outcome AS (
    SELECT o.*, r.node_handle, r.code, r.reason
    FROM unnest($1::bigint[], $2::uuid[], $3::integer[], $4::text[]) AS r (id, node_handle, code, reason)
    JOIN duologue.outbox AS o USING (id)
), kept AS (
    INSERT INTO duologue.dead_letters (
        cause, error_code, description, conversation_handle, service_name, topic, subject, message_type_name, message_body
    )
    SELECT $5, code, reason, handle, service, target, subject, message_type, body
    FROM outcome WHERE action IN ('send', 'publish') ORDER BY id
), refusal AS (
    SELECT DISTINCT ON (handle) handle, code, reason FROM outcome WHERE code IS NOT NULL ORDER BY handle, id
), begun AS (
    INSERT INTO duologue.links
    SELECT handle, coalesce(node_handle, handle), group_id, service, contract, refusal.code, refusal.reason
    FROM outcome LEFT JOIN refusal USING (handle) WHERE action = 'begin'
    RETURNING *
), failed AS (
    UPDATE duologue.links AS l SET error_code = code, description = reason
    FROM refusal WHERE l.handle = refusal.handle AND l.error_code IS NULL
    RETURNING l.*
)
SELECT * FROM begun WHERE error_code IS NOT NULL UNION ALL SELECT * FROM failed
