-- PostgreSQL's first start runs this in psql.
CREATE ROLE app LOGIN;
CREATE DATABASE shop OWNER app;
CREATE DATABASE depot OWNER app;

-- The shop sends each new order, and notes the reply.
\connect shop app
BEGIN;
\include /schema/duologue.sql

CREATE TABLE orders (id serial PRIMARY KEY, goods text NOT NULL, dialog uuid UNIQUE, reply text);

CREATE FUNCTION send_order() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.dialog := duologue.begin_dialog('Shop', 'Depot');
    PERFORM duologue.send(NEW.dialog, NEW.goods);
    RETURN NEW;
END
$$;

CREATE TRIGGER send_order BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION send_order();

-- An Error is noted as a reply is. EndDialog has no body.
CREATE FUNCTION note_reply(message duologue.message) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE orders SET reply = coalesce(reply, duologue.text_of(message)) WHERE dialog = message.conversation_handle;
    IF message.message_type_name <> 'DEFAULT' THEN
        PERFORM duologue.end_conversation(message.conversation_handle);
    END IF;
END
$$;
COMMIT;

-- The depot ships each order, and replies.
\connect depot app
BEGIN;
\include /schema/duologue.sql

CREATE TABLE shipments (id serial PRIMARY KEY, goods text);

CREATE FUNCTION ship(message duologue.message) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    parcel integer;
BEGIN
    IF message.message_type_name = 'DEFAULT' THEN
        INSERT INTO shipments (goods) VALUES (duologue.text_of(message)) RETURNING id INTO parcel;
        PERFORM duologue.send(message.conversation_handle, 'Shipped in parcel ' || parcel);
    END IF;
    PERFORM duologue.end_conversation(message.conversation_handle);
END
$$;
COMMIT;
