-- Every function fixes its search_path. Those that read the queues also keep to their indexes, since a plan that was made for
-- an empty table would read all of a full one.

-- Whether the session's role owns this schema, or has been granted the service or the topic.
CREATE OR REPLACE FUNCTION duologue.may_use(kind text, name text) RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    caller text := coalesce(nullif(current_setting('role'), 'none'), session_user);
BEGIN
    IF pg_has_role(caller, current_user, 'USAGE') THEN
        RETURN true;
    END IF;
    RETURN EXISTS (
        SELECT FROM duologue.grants AS g
        WHERE g.kind = may_use.kind AND g.name = may_use.name AND pg_has_role(caller, g.grantee, 'USAGE')
    );
END
$$;

CREATE OR REPLACE FUNCTION duologue.demand(kind text, name text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF name IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = format('the %s is null', kind);
    ELSIF NOT duologue.may_use(kind, name) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied for the %s %L', kind, name),
            HINT = format('The owner of the schema can call duologue.grant_%s.', kind);
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION duologue.demand_bridged(service text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- Before its first start, the bridge has named none.
    IF NOT (SELECT coalesce(bool_or(s.name = service), true) FROM duologue.services AS s) THEN
        RAISE undefined_object USING
            MESSAGE = format('the service %L is not bridged', service),
            HINT = 'Start the bridge with --service for it. Its letter case counts.';
    END IF;
END
$$;

-- The lock puts a dialog's rows in the outbox in the order of their commits.
CREATE OR REPLACE FUNCTION duologue.lock_dialog(handle uuid) RETURNS duologue.dialogs
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    dialog duologue.dialogs;
BEGIN
    SELECT * INTO dialog FROM duologue.dialogs AS d
    WHERE d.handle = lock_dialog.handle AND duologue.may_use('service', d.service)
    FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        PERFORM duologue.demand('service', d.service) FROM duologue.dialogs AS d WHERE d.handle = lock_dialog.handle;
        RAISE undefined_object USING MESSAGE = format('the conversation %L does not exist, or has been ended', handle);
    END IF;
    RETURN dialog;
END
$$;

-- For a dialog, or else for a topic.
CREATE OR REPLACE FUNCTION duologue.post(handle uuid, topic text, subject text, message_type text, body bytea, is_json boolean)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dialog duologue.dialogs;
BEGIN
    IF length(body) > 64 * 1024 * 1024 THEN
        RAISE program_limit_exceeded USING MESSAGE = 'a message body has at most 64 MiB';
    ELSIF topic IS NULL THEN
        dialog := duologue.lock_dialog(handle);
    END IF;
    INSERT INTO duologue.outbox (action, handle, service, target, subject, message_type, body, is_json)
    VALUES (
        CASE WHEN topic IS NULL THEN 'send' ELSE 'publish' END,
        handle, dialog.service, topic, subject, coalesce(message_type, 'DEFAULT'), body, is_json
    );
END
$$;

CREATE OR REPLACE FUNCTION duologue.floor_of(service text) RETURNS bigint
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN coalesce((SELECT floor FROM duologue.services WHERE name = service), 0);
END
$$;

-- A group is locked by its oldest row. Until the holder commits, others see that row even if it has been received.
CREATE OR REPLACE FUNCTION duologue.lock_next_group(service text, skips_resting boolean) RETURNS uuid
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    floor bigint := duologue.floor_of(service);
    held uuid[] := '{}';
    oldest bigint;
    its_group uuid;
BEGIN
    LOOP
        SELECT i.queuing_order, i.conversation_group_id INTO oldest, its_group
        FROM duologue.inbox AS i
        WHERE i.service_name = service AND i.queuing_order >= floor
        AND i.conversation_group_id <> ALL (held) AND NOT (skips_resting AND EXISTS (
            SELECT FROM duologue.resting_groups AS r
            WHERE (r.service_name, r.conversation_group_id) = (service, i.conversation_group_id) AND r.next_attempt > now()
        ))
        ORDER BY i.queuing_order LIMIT 1;
        EXIT WHEN NOT FOUND;
        PERFORM FROM duologue.inbox WHERE (service_name, queuing_order) = (service, oldest) FOR UPDATE SKIP LOCKED;
        EXIT WHEN FOUND;
        -- Its holder may have committed meanwhile.
        IF EXISTS (SELECT FROM duologue.inbox WHERE (service_name, queuing_order) = (service, oldest)) THEN
            held := held || its_group;
        END IF;
    END LOOP;
    RETURN its_group;
END
$$;

-- For a message whose dialog has been ended. What the broker itself sends is of no more use then.
CREATE OR REPLACE FUNCTION duologue.keep_unread(message duologue.message) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    INSERT INTO duologue.dead_letters (cause, conversation_handle, service_name, subject, message_type_name, message_body)
    SELECT 'ended_unread', message.conversation_handle, message.service_name, message.subject, message.message_type_name,
        message.message_body
    WHERE substring(message.message_type_name FROM '^http://schemas\.microsoft\.com/SQL/ServiceBroker/(.*)')
        IN ('EndDialog', 'Error', 'DialogTimer') IS NOT TRUE
$$;

-- The caller has the group locked.
CREATE OR REPLACE FUNCTION duologue.take(service text, group_id uuid, top bigint) RETURNS SETOF duologue.message
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    floor bigint := duologue.floor_of(service);
    message duologue.message;
    open_handle uuid;
BEGIN
    FOR message IN
        WITH taken AS (
            DELETE FROM duologue.inbox
            WHERE service_name = service AND queuing_order = ANY (ARRAY(
                -- With equalities, the planner could take the order from the other index.
                SELECT i.queuing_order FROM duologue.inbox AS i
                WHERE (i.conversation_group_id, i.service_name, i.queuing_order) >= (group_id, service, floor)
                    AND i.conversation_group_id <= group_id AND i.service_name BETWEEN service AND service
                ORDER BY i.conversation_group_id, i.service_name, i.queuing_order LIMIT top
            ))
            RETURNING *
        )
        SELECT * FROM taken ORDER BY queuing_order
    LOOP
        IF message.conversation_handle IS DISTINCT FROM open_handle THEN
            open_handle := (SELECT handle FROM duologue.dialogs WHERE handle = message.conversation_handle);
        END IF;
        IF open_handle IS NULL THEN
            PERFORM duologue.keep_unread(message);
        ELSE
            RETURN NEXT message;
        END IF;
    END LOOP;
END
$$;

-- Commits that NOTIFY cannot share a flush of the log. So the bridge is notified only while it sleeps, which it shows by
-- holding an advisory lock. It gets that lock only once the commits that have passed here in silence are visible.
CREATE OR REPLACE FUNCTION duologue.ring() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock_shared(1685417836, TG_ARGV[0]::integer) THEN
        PERFORM pg_notify('duologue_bridge', '');
    END IF;
    -- A message must not leave while a crash could still undo its transaction.
    IF TG_OP = 'INSERT' AND current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    RETURN NULL;
END
$$;

DO $$
BEGIN
    CREATE CONSTRAINT TRIGGER ring AFTER INSERT ON duologue.outbox
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION duologue.ring(1);
    CREATE CONSTRAINT TRIGGER ring AFTER DELETE ON duologue.inbox
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION duologue.ring(2);
EXCEPTION WHEN duplicate_object THEN
END
$$;

-- False if some commit takes long, and the bridge must look again.
CREATE OR REPLACE FUNCTION duologue.ask_to_be_rung(bell integer) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '20ms' AS $$
BEGIN
    PERFORM pg_advisory_lock(1685417836, bell);
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END
$$;
