-- Removes the rows $1 from the outbox, and forgets the dialogs that they have ended. An unread message that somebody has locked
-- is left to the next receive. It gives no row unless the round $2 is the next.
WITH sent AS (
    DELETE FROM duologue.outbox WHERE id = ANY ($1) RETURNING action, handle
), ended AS (
    DELETE FROM duologue.links WHERE handle = ANY (ARRAY(SELECT handle FROM sent WHERE action = 'end')) RETURNING *
), unread AS (
    DELETE FROM duologue.inbox AS m
    USING (
        SELECT service_name, queuing_order FROM duologue.inbox
        WHERE conversation_group_id = ANY (ARRAY(SELECT DISTINCT group_id FROM ended))
            AND conversation_handle IN (SELECT handle FROM ended) IS TRUE
        FOR UPDATE SKIP LOCKED
    ) AS free
    WHERE (m.service_name, m.queuing_order) = (free.service_name, free.queuing_order)
    RETURNING m.*
)
UPDATE duologue.bridge SET round = round + 1 WHERE is_single AND round = $2::bigint - 1
RETURNING (SELECT count(duologue.keep_unread(ROW(m.*)::duologue.message)) FROM (SELECT * FROM unread ORDER BY queuing_order) AS m)
