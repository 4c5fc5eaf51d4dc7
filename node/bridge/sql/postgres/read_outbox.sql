-- The next rows: up to $3 of them, and until their bodies pass $4 bytes. All rows up to the id $1 that the snapshot $2 could see
-- have been sent, so it goes back only for those that have committed since. A row of nulls stands for none.
WITH late AS MATERIALIZED (
    SELECT id FROM duologue.outbox
    WHERE xid = ANY (ARRAY(
        SELECT x FROM pg_snapshot_xip($2::text::pg_snapshot) AS x WHERE pg_visible_in_snapshot(x, pg_current_snapshot())
    ))
    UNION ALL
    SELECT id FROM duologue.outbox WHERE xid >= pg_snapshot_xmax($2::text::pg_snapshot)
), next AS (
    SELECT *, sum(bytes) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before
    FROM (
        SELECT *, coalesce(length(body), 0) + 1 AS bytes FROM duologue.outbox
        WHERE id >= least($1::bigint + 1, (SELECT min(id) FROM late)) ORDER BY id LIMIT $3
    ) AS o
)
SELECT CASE WHEN coalesce(o.bytes_before, 0) = 0 THEN pg_current_snapshot()::text END AS snapshot,
    o.id, o.written, o.action, o.handle, o.service, o.target, o.contract, o.message_type, o.subject, o.is_json, o.body,
    ceil(extract(epoch FROM o.expires - clock_timestamp()))::bigint AS seconds_left,
    o.error_code, o.description, l.node_handle, l.error_code AS refusal_code, l.description AS refusal
FROM (SELECT) AS one
LEFT JOIN (next AS o LEFT JOIN duologue.links AS l USING (handle)) ON o.bytes_before < $4::bigint
