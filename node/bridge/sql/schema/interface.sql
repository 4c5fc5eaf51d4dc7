-- What applications call.

-- The lifetime is an interval, or a number of seconds.
CREATE OR REPLACE FUNCTION duologue.begin_dialog(
    from_service text,
    to_service text,
    contract text DEFAULT 'DEFAULT',
    related_group uuid DEFAULT NULL,
    lifetime anycompatible DEFAULT NULL::interval
) RETURNS uuid LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dialog duologue.dialogs := (
        gen_random_uuid(), coalesce(related_group, gen_random_uuid()), from_service, coalesce(contract, 'DEFAULT')
    );
    -- format calls no cast that the caller could have defined.
    span interval := nullif(format('%s', lifetime), '')::interval;
BEGIN
    PERFORM duologue.demand('service', from_service), duologue.demand_bridged(from_service);
    IF to_service IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'to_service is null';
    ELSIF extract(epoch FROM now() + span - now()) NOT BETWEEN 1 AND 2147483647 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a lifetime is from 1 to 2147483647 seconds';
    END IF;
    INSERT INTO duologue.dialogs VALUES (dialog.*);
    INSERT INTO duologue.outbox (action, handle, service, target, contract, group_id, expires)
    VALUES ('begin', dialog.handle, from_service, to_service, dialog.contract, dialog.group_id, clock_timestamp() + span);
    RETURN dialog.handle;
END
$$;

CREATE OR REPLACE FUNCTION duologue.send(handle uuid, body bytea, message_type text DEFAULT 'DEFAULT') RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM duologue.post(handle, NULL, NULL, message_type, body, false);
END
$$;

CREATE OR REPLACE FUNCTION duologue.send(handle uuid, body text, message_type text DEFAULT 'DEFAULT') RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM duologue.post(handle, NULL, NULL, message_type, convert_to(body, 'UTF8'), false);
END
$$;

CREATE OR REPLACE FUNCTION duologue.send(handle uuid, body jsonb, message_type text DEFAULT 'DEFAULT') RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM duologue.post(handle, NULL, NULL, message_type, convert_to(body::text, 'UTF8'), true);
END
$$;

CREATE OR REPLACE FUNCTION duologue.publish(topic text, subject text, body bytea, message_type text DEFAULT 'DEFAULT') RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM duologue.demand('topic', topic);
    PERFORM duologue.post(NULL, topic, subject, message_type, body, false);
END
$$;

CREATE OR REPLACE FUNCTION duologue.publish(topic text, subject text, body text, message_type text DEFAULT 'DEFAULT') RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM duologue.demand('topic', topic);
    PERFORM duologue.post(NULL, topic, subject, message_type, convert_to(body, 'UTF8'), false);
END
$$;

CREATE OR REPLACE FUNCTION duologue.publish(topic text, subject text, body jsonb, message_type text DEFAULT 'DEFAULT') RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM duologue.demand('topic', topic);
    PERFORM duologue.post(NULL, topic, subject, message_type, convert_to(body::text, 'UTF8'), true);
END
$$;

CREATE OR REPLACE FUNCTION duologue.receive(service text, top bigint DEFAULT NULL) RETURNS SETOF duologue.message
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    group_id uuid;
BEGIN
    PERFORM duologue.demand('service', service);
    IF top < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'top is negative';
    END IF;
    WHILE top IS DISTINCT FROM 0 LOOP
        group_id := duologue.lock_next_group(service, false);
        IF group_id IS NULL THEN
            PERFORM duologue.demand_bridged(service);
            RETURN;
        END IF;
        RETURN QUERY SELECT * FROM duologue.take(service, group_id, top);
        EXIT WHEN FOUND;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION duologue.end_conversation(handle uuid, error_code integer DEFAULT NULL, description text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    dialog duologue.dialogs := duologue.lock_dialog(handle);
BEGIN
    IF num_nulls(error_code, description) = 1 OR error_code <= 0 OR length(description) > 3000 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'an error has a code above 0, and a description of up to 3000 characters';
    END IF;
    DELETE FROM duologue.dialogs AS d WHERE d.handle = dialog.handle;
    INSERT INTO duologue.outbox (action, handle, service, error_code, description)
    VALUES ('end', dialog.handle, dialog.service, error_code, description);
END
$$;

-- The body as text. That of a message that records no encoding is taken for UTF-8, unless it has the mark of UTF-16.
CREATE OR REPLACE FUNCTION duologue.text_of(message duologue.message) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE
        WHEN message.message_encoding = 'windows-1252' THEN convert_from(message.message_body, 'WIN1252')
        WHEN message.message_encoding = 'utf-16le' OR substring(message.message_body FOR 2) = decode('fffe', 'hex') THEN
            ltrim(unistr(regexp_replace(encode(message.message_body, 'hex'), '(..)(..)', E'\\\\\\2\\1', 'g')), chr(65279))
        ELSE convert_from(message.message_body, 'UTF8')
    END
$$;

-- What the owner of the schema calls.

CREATE OR REPLACE FUNCTION duologue.grant_service(service text, grantee regrole) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    INSERT INTO duologue.grants VALUES ('service', $1, $2) ON CONFLICT DO NOTHING
$$;

CREATE OR REPLACE FUNCTION duologue.revoke_service(service text, grantee regrole) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM duologue.grants AS g WHERE (g.kind, g.name, g.grantee) = ('service', $1, $2)
$$;

CREATE OR REPLACE FUNCTION duologue.grant_topic(topic text, grantee regrole) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    INSERT INTO duologue.grants VALUES ('topic', $1, $2) ON CONFLICT DO NOTHING
$$;

CREATE OR REPLACE FUNCTION duologue.revoke_topic(topic text, grantee regrole) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM duologue.grants AS g WHERE (g.kind, g.name, g.grantee) = ('topic', $1, $2)
$$;

-- Anyone may call the interface, which then checks the grants.

ALTER TABLE duologue.dead_letters ENABLE ROW LEVEL SECURITY;
DO $$
BEGIN
    CREATE POLICY own ON duologue.dead_letters
    USING (duologue.may_use(CASE WHEN topic IS NULL THEN 'service' ELSE 'topic' END, coalesce(topic, service_name)));
EXCEPTION WHEN duplicate_object THEN
END
$$;

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA duologue FROM PUBLIC;
GRANT EXECUTE ON FUNCTION
    duologue.begin_dialog,
    duologue.send(uuid, bytea, text), duologue.send(uuid, text, text), duologue.send(uuid, jsonb, text),
    duologue.publish(text, text, bytea, text), duologue.publish(text, text, text, text), duologue.publish(text, text, jsonb, text),
    duologue.receive, duologue.end_conversation, duologue.text_of, duologue.may_use
TO PUBLIC;
GRANT SELECT, DELETE ON duologue.dead_letters TO PUBLIC;
GRANT USAGE ON SCHEMA duologue TO PUBLIC;
