-- Puts messages into the inbox, and opens the dialogs that are new here. Gives how many each service has got.
WITH message AS (
    SELECT *
    FROM unnest(
        $1::smallint[], $2::uuid[], $3::uuid[], $4::bigint[], $5::text[], $6::text[], $7::text[], $8::text[], $9::bytea[],
        $10::timestamptz[], $11::text[], $12::text[], $13::text[]
    ) WITH ORDINALITY AS m (
        priority, group_id, node_handle, sequence, service, contract, type, validation, body,
        enqueued, encoding, subject, traceparent, place
    )
), linked AS (
    INSERT INTO duologue.links (handle, node_handle, group_id, service, contract)
    SELECT DISTINCT ON (node_handle) node_handle, node_handle, group_id, service, contract FROM message AS m
    WHERE NOT EXISTS (SELECT FROM duologue.links AS l WHERE l.node_handle = m.node_handle)
    RETURNING handle, group_id, service, contract
), opened AS (
    INSERT INTO duologue.dialogs SELECT * FROM linked
), stored AS (
    INSERT INTO duologue.inbox
    SELECT priority, nextval('duologue.queuing_order'), coalesce(l.group_id, m.group_id), coalesce(l.handle, node_handle), sequence,
        m.service, m.contract, type, validation, body, enqueued, encoding, subject, traceparent
    FROM message AS m LEFT JOIN duologue.links AS l USING (node_handle)
    ORDER BY place
    RETURNING service_name
)
SELECT service_name, count(*), pg_notify('duologue', service_name) FROM stored GROUP BY service_name
