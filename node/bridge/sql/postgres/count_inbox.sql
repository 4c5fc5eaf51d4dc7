-- How many messages each service has. With $1 it notifies the workers of those that have any. Only the bridge inserts into the
-- inbox, so nothing can appear below what it sees.
WITH counted AS (
    SELECT name, floor, count, coalesce(oldest, (SELECT last_value FROM duologue.queuing_order)) AS oldest
    FROM duologue.services, LATERAL (
        SELECT count(*), min(queuing_order) AS oldest FROM duologue.inbox WHERE service_name = name AND queuing_order >= floor
    ) AS c
), raised AS (
    UPDATE duologue.services AS s SET floor = oldest FROM counted AS c WHERE s.name = c.name AND oldest > c.floor + 1000
)
SELECT name, count, CASE WHEN $1 AND count > 0 THEN pg_notify('duologue', name)::text END FROM counted
