-- The schema of Duologue's bridge. Run it in one transaction, as the role that the bridge logs in as. It can be run again.

DO $$
BEGIN
    -- IF NOT EXISTS would ask for the right to create a schema even so.
    IF pg_catalog.to_regnamespace('duologue') IS NULL THEN
        CREATE SCHEMA duologue;
    END IF;
    IF pg_catalog.to_regtype('duologue.message') IS NULL THEN
        CREATE TYPE duologue.message AS (
            priority smallint,
            queuing_order bigint,
            conversation_group_id uuid,
            conversation_handle uuid,
            message_sequence_number bigint,
            service_name text,
            service_contract_name text,
            message_type_name text,
            validation text,
            message_body bytea,
            message_enqueue_time timestamptz,
            message_encoding text,
            subject text,
            traceparent text
        );
    END IF;
END
$$;

-- It has one row.
CREATE TABLE IF NOT EXISTS duologue.bridge (
    is_single boolean PRIMARY KEY DEFAULT true CHECK (is_single),
    id uuid NOT NULL DEFAULT pg_catalog.gen_random_uuid(),
    schema_version integer NOT NULL,
    -- The last exchange with the node that is settled here.
    round bigint NOT NULL DEFAULT 0
);

INSERT INTO duologue.bridge (schema_version) VALUES (1)
ON CONFLICT (is_single) DO UPDATE SET schema_version = excluded.schema_version;

-- Those that the bridge was last started with.
CREATE TABLE IF NOT EXISTS duologue.services (
    name text PRIMARY KEY,
    -- Its inbox has no message below this queuing order. Readers start there, and so pass over few deleted rows.
    floor bigint NOT NULL DEFAULT 0
);

CREATE TABLE IF NOT EXISTS duologue.grants (
    kind text CHECK (kind IN ('service', 'topic')),
    name text,
    grantee regrole,
    PRIMARY KEY (kind, name, grantee)
);

-- Those that this side has not ended. Applications lock these rows, so the bridge only ever inserts them.
CREATE TABLE IF NOT EXISTS duologue.dialogs (
    handle uuid PRIMARY KEY,
    group_id uuid NOT NULL,
    service text NOT NULL,
    contract text NOT NULL
);

-- What the bridge knows of a dialog, until the node has heard of its end. Only the bridge writes here.
CREATE TABLE IF NOT EXISTS duologue.links (
    handle uuid PRIMARY KEY,
    node_handle uuid NOT NULL UNIQUE,
    group_id uuid NOT NULL,
    service text NOT NULL,
    contract text NOT NULL,
    -- The node's first refusal. Nothing is sent after it, since that would leave a gap.
    error_code integer,
    description text
);

CREATE TABLE IF NOT EXISTS duologue.outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- By this the bridge finds a row that commits after it has passed that id.
    xid xid8 NOT NULL DEFAULT pg_catalog.pg_current_xact_id(),
    written timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    action text NOT NULL,
    handle uuid,
    service text,
    -- The far service of 'begin', or the topic of 'publish'.
    target text CONSTRAINT a_name_has_1_to_256_characters CHECK (length(target) BETWEEN 1 AND 256),
    contract text CONSTRAINT a_contract_has_1_to_128_characters CHECK (length(contract) BETWEEN 1 AND 128),
    group_id uuid,
    expires timestamptz,
    message_type text CONSTRAINT a_type_has_1_to_128_characters CHECK (length(message_type) BETWEEN 1 AND 128),
    subject text CONSTRAINT a_subject_has_1_to_256_characters CHECK (length(subject) BETWEEN 1 AND 256),
    is_json boolean NOT NULL DEFAULT false,
    body bytea,
    error_code integer,
    description text
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_cost_delay = 0);

CREATE INDEX IF NOT EXISTS outbox_by_xid ON duologue.outbox (xid);

CREATE SEQUENCE IF NOT EXISTS duologue.queuing_order;

CREATE TABLE IF NOT EXISTS duologue.inbox (
    LIKE duologue.message,
    PRIMARY KEY (service_name, queuing_order)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_cost_delay = 0);

CREATE INDEX IF NOT EXISTS inbox_by_group ON duologue.inbox (conversation_group_id, service_name, queuing_order);

-- The groups on which the function of --on-message has failed.
CREATE TABLE IF NOT EXISTS duologue.resting_groups (
    service_name text,
    conversation_group_id uuid,
    attempts integer NOT NULL,
    next_attempt timestamptz NOT NULL,
    last_error text NOT NULL,
    PRIMARY KEY (service_name, conversation_group_id)
);

CREATE TABLE IF NOT EXISTS duologue.dead_letters (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    dropped_time timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    cause text NOT NULL CHECK (cause IN ('refused', 'ended_unread', 'restore')),
    error_code integer,
    description text,
    conversation_handle uuid,
    service_name text,
    topic text,
    subject text,
    message_type_name text NOT NULL,
    message_body bytea
);
