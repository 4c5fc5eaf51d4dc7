from playwright.sync_api import expect

from conftest import MARKUP
from test_console import bracketed


def test_resting_groups_show_their_last_error_and_next_attempt_and_are_tried_at_once(node, console):
    node.send("Paint the fence")
    page, resting = console.page, console.card("Resting groups")
    console.log_in(node)
    console.open_queue("Jobs")
    expect(console.card("After rollbacks")).to_contain_text("Switched off after5 attempts")
    expect(resting).to_have_count(0)
    expect(page.locator(".message-detail")).not_to_contain_text("Subject")

    node.sql(
        "Shop", "ALTER QUEUE Jobs WITH POISON_MESSAGE_HANDLING (STATUS = ON, ACTION = RETRY, BACKOFF = (0.25, 600))"
    )
    node.roll_back("Jobs", reason="Too soon")
    expect(console.card("After rollbacks")).to_contain_text("0.25 s, doubling up to 10 minParked after20 attempts")
    expect(resting).to_contain_text("1Too soonDue now")
    node.roll_back("Jobs", reason=MARKUP, retry_after_seconds=590)
    expect(resting).to_contain_text(f"2{MARKUP}In 9 min")
    expect(page.locator("main img")).to_have_count(0)
    console.open("Queues")
    console.shows("1 resting")
    console.open_queue("Jobs")
    expect(page.locator(".message-list .badge")).to_have_text("Resting")
    console.shows("Delivery count3")

    resting.get_by_role("link").click()
    console.shows("2 attempts rolled back. The next is in 9 min")
    page.go_back()
    console.press("Try now")
    expect(resting).to_have_count(0)
    assert node.sql("Shop", "RECEIVE CAST(message_body AS varchar(20)) FROM Jobs") == [["Paint the fence"]]


def test_all_parked_groups_of_one_queue_are_resumed_once_confirmed(node, console):
    name, parked = bracketed(MARKUP), "SELECT queue_name FROM duologue.parked_groups"
    node.sql(
        "Shop",
        f"""CREATE QUEUE {name} WITH POISON_MESSAGE_HANDLING (STATUS = ON, ACTION = RETRY, MAX_ATTEMPTS = 1);
        CREATE SERVICE Packer ON QUEUE {name} ([DEFAULT]);""",
    )
    for _ in range(3):
        node.send("Pack it", to="Packer")
        node.roll_back(MARKUP)
    node.send("Paint the fence")
    node.fail_on_first_job("PARK")
    console.log_in(node)
    console.open_queue(MARKUP)
    console.press("Resume all")
    expect(console.page.get_by_role("dialog")).to_contain_text("Resume 3 parked groups?")
    console.press("Cancel")
    expect(console.page.locator("dialog, [aria-busy]")).to_have_count(0)
    assert len(node.sql("Shop", parked)) == 4
    console.press("Resume all")
    console.press("Resume them")
    expect(console.page.get_by_role("status")).to_contain_text("Resumed 3 groups.")
    expect(console.card("Parked groups")).to_have_count(0)
    assert node.sql("Shop", parked) == [["Jobs"]]
