import requests
from playwright.sync_api import expect

from conftest import MARKUP


def bracketed(name):
    return "[" + name.replace("]", "]]") + "]"


def test_a_held_message_is_found_mended_and_delivered(node, console):
    node.sql("Shop", "ALTER QUEUE Jobs WITH STATUS = OFF")
    node.send("Paint the fence")
    console.log_in(node)

    console.page.get_by_role("link", name="1 message held for Worker").click()
    console.shows("ALTER QUEUE [dbo].[Jobs] WITH STATUS = ON")
    console.press("Apply")
    expect(console.page.get_by_role("dialog")).to_contain_text("The fix loses nothing.")
    console.press("Run the fix")
    console.shows("Nothing is held")

    console.open_queue("Jobs")
    expect(console.page.locator("pre")).to_have_text("Paint the fence")


def test_the_confirmation_of_a_fix_says_what_it_loses(node, console):
    handle = node.send("Paint the fence")
    node.sql("Shop", "END CONVERSATIONS WHERE is_initiator = 0 WITH CLEANUP")
    console.log_in(node)
    console.page.goto(f"{node.url}/#/conversation?database=Shop&handle={handle}")
    console.shows("its far end at the service 'Worker' is gone")
    console.press("Apply")
    expect(console.page.get_by_role("dialog")).to_contain_text("The fix loses this end of the conversation")
    console.page.locator("dialog .danger").click()
    console.shows("No such conversation here")


def test_markup_in_names_and_bodies_stays_text(node, console):
    name, body = bracketed(MARKUP), "<b><script>alert(1)</script><img src='x' onerror='alert(2)'/></b>"
    node.sql("master", f"CREATE DATABASE {name}")
    node.sql(MARKUP, f"CREATE QUEUE {name} WITH STATUS = OFF; CREATE SERVICE {name} ON QUEUE {name} ([DEFAULT])")
    node.send(body, to=MARKUP)
    console.log_in(node)

    def shows_as_text(text):
        console.shows(text)
        expect(console.page.locator("main img, main script")).to_have_count(0)

    shows_as_text(f"1 message held for {MARKUP}")
    console.open("Map")
    shows_as_text(f"To {MARKUP}")
    console.open("Held messages")
    shows_as_text(f"ALTER QUEUE [dbo].{name}")
    console.open_queue(MARKUP)
    console.press("Enable the queue")
    expect(console.page.get_by_role("button", name="Enable the queue")).to_have_count(0)
    console.open("Held messages")
    console.shows("Nothing is held")
    console.open_queue(MARKUP)
    for body_format, shown in [("XML", "<script>alert(1)</script>"), ("Text", body), ("JSON", body), ("Hex", "3c 62")]:
        console.press(body_format)
        expect(console.page.locator("pre")).to_contain_text(shown)
        shows_as_text(shown)
    console.page.locator("dd a").first.click()
    shows_as_text(f"'{MARKUP}', is CONVERSING")
    console.open("Query")
    console.run(f"SELECT name AS {name} FROM sys.databases")
    expect(console.page.get_by_role("cell", name=MARKUP)).to_be_visible()
    shows_as_text(MARKUP)


def test_a_test_message_is_sent_and_its_conversation_ends_only_once_confirmed(node, console):
    console.log_in(node)
    console.open("Send a message")
    console.page.get_by_label("From service").select_option("Till")
    console.page.get_by_label("To service").fill("Worker")
    console.page.get_by_label("Encoding").select_option("Text in UTF-16, as nvarchar")
    console.page.get_by_label("Body").fill("Grüße 🙂")
    console.press("Send")
    console.page.locator(".notice a").click()
    assert node.sql("Shop", "WAITFOR (RECEIVE CAST(message_body AS nvarchar(20)) FROM Jobs)") == [["Grüße 🙂"]]

    initiators = "SELECT state FROM sys.conversation_endpoints WHERE is_initiator = 1"
    console.press("End with cleanup")
    console.page.keyboard.press("Escape")
    expect(console.page.locator("dialog, [aria-busy]")).to_have_count(0)
    assert node.sql("Shop", initiators) == [["CO"]]
    console.press("End with cleanup")
    console.press("Delete this end")
    console.shows("No such conversation here")
    assert node.sql("Shop", initiators) == []


def test_a_parked_group_is_resumed_and_its_json_keeps_large_numbers(node, console):
    node.send('{"id":12345678901234567891}')
    node.fail_on_first_job("PARK")
    console.log_in(node)
    console.page.get_by_role("link", name="Jobs has 1 parked group").click()
    console.shows('"id": 12345678901234567891')
    console.press("Resume")
    expect(console.page.get_by_role("region", name="Parked groups")).to_have_count(0)
    assert node.sql("Shop", "SELECT COUNT(*) FROM duologue.parked_groups") == [[0]]


def test_dead_letters_stay_text_and_are_resent_and_discarded_only_once_confirmed(node, console):
    quoted = MARKUP.replace("'", "''")
    node.lose(f"N'{quoted} 三'", "'Grüße'", "0x3C00E4003E00", to=MARKUP)
    node.lose("'Elsewhere'")
    console.log_in(node)
    console.page.get_by_role("link", name="4 dead letters").click()
    console.press("Text")
    expect(console.page.locator("pre")).to_have_text(f"{MARKUP} 三")
    console.shows("Grüße")
    console.press("UTF-16")
    console.shows("<ä>")

    console.press("Discard")
    expect(console.page.get_by_role("dialog")).to_contain_text("Discard 1 dead letter?")
    console.press("Cancel")
    node.sql("Shop", f"CREATE SERVICE {bracketed(MARKUP)} ON QUEUE Jobs ([DEFAULT])")
    console.press("Its conversation")
    console.press("Resend")
    expect(console.page.get_by_role("dialog")).to_contain_text(f"Resend 3 dead letters?They go to {MARKUP}")
    expect(console.page.locator("main img, dialog img")).to_have_count(0)
    console.press("Resend them")
    expect(console.page.locator("pre")).to_have_text("Elsewhere")
    sizes = "SELECT DATALENGTH(message_body) FROM Jobs ORDER BY message_sequence_number"
    assert node.sql("Shop", sizes) == [[2 * len(MARKUP) + 4], [5], [6]]

    console.press("All like it")
    console.press("Discard")
    expect(console.page.get_by_role("dialog")).to_be_visible()
    node.lose("'Came since'")
    console.press("Discard them")
    expect(console.page.locator("pre")).to_have_text("Came since")


def test_dead_letters_come_in_pages(node, console):
    node.lose(*(f"'Letter {number}.'" for number in range(51)))
    console.log_in(node)
    console.open("Dead letters")
    console.press("Later")
    expect(console.page.locator(".message-list span")).to_have_text(["Letter 50."])
    console.press("Earlier")
    expect(console.page.locator(".message-list span")).to_have_count(50)


def test_the_map_marks_a_peer_that_cannot_be_reached(node, console, silent_address):
    node.sql("Shop", f"CREATE ROUTE ToDepot WITH SERVICE_NAME = 'Depot', ADDRESS = 'QUIC://{silent_address}'")
    node.send("Anyone there?", to="Depot")
    console.log_in(node)
    console.open("Map")
    expect(console.page.locator(".box.broken", has_text=silent_address)).to_contain_text("Unreachable")


def test_the_editor_splits_on_go_follows_use_and_places_an_error(node, console):
    console.log_in(node)
    console.open("Query")
    console.run(
        "USE [msdb]\ngo\nSELECT DB_NAME(), CAST(9007199254740993 AS bigint), 'a\nGO\nb' "
        "/* /* */\nGO\n*/\nGO 2\n\nSELECT * FROM Nowhere"
    )
    console.shows("Line 10: There is no object named 'Nowhere'")
    expect(console.page.get_by_role("cell")).to_have_text(["msdb", "9007199254740993", "a GO b"] * 2)
    expect(console.page.get_by_label("Database")).to_have_value("msdb")


def test_a_login_without_rights_is_told_so_and_logging_out_revokes_its_token(node, console):
    node.sql("master", f"CREATE LOGIN Clerk WITH PASSWORD = N'{node.password}', CHECK_POLICY = OFF")
    console.page.goto(node.url)
    console.page.get_by_label("Login").fill("Clerk")
    console.press("Log in")
    expect(console.page.get_by_role("alert")).to_be_visible()

    console.log_in(node, "Clerk")
    console.shows("This login lacks VIEW SERVER STATE")
    with console.page.expect_request(lambda request: request.method == "DELETE") as logout:
        console.press("Log out Clerk")
    console.shows("Log in to this node")
    token = {"Authorization": logout.value.headers["authorization"]}
    assert requests.get(f"{node.url}/v1/status", headers=token, timeout=60).status_code == 401
