"""Pictures every page under the demo's traffic, for a person to look at."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from conftest import Node, console_url, joined_cluster, running
from test_cluster import alter_answers, large_cluster
from test_topics import TRACEPARENT

FOLDER = os.environ.get("DUOLOGUE_SCREENSHOTS")
CONSOLE_LINE = r"http://127\.0\.0\.1:\d+ +login sa, password in (.+)"
CHART_SAMPLES = 16

pytestmark = pytest.mark.skipif(not FOLDER, reason="DUOLOGUE_SCREENSHOTS names no folder")

TROUBLE = """
    CREATE QUEUE Picking WITH POISON_MESSAGE_HANDLING (STATUS = ON, ACTION = PARK, MAX_ATTEMPTS = 1);
    CREATE SERVICE Warehouse ON QUEUE Picking ([DEFAULT]);
    CREATE ROUTE ToCourier WITH SERVICE_NAME = 'Courier', ADDRESS = 'QUIC://{silent_address}';
    CREATE QUEUE Returns;
    CREATE SERVICE Refunds ON QUEUE Returns ([DEFAULT]);
    DECLARE @dialog uniqueidentifier, @lost uniqueidentifier, @number int;
    BEGIN DIALOG @dialog FROM SERVICE Till TO SERVICE 'Courier' WITH ENCRYPTION = OFF;
    SEND ON CONVERSATION @dialog ('Collect parcel 7');
    BEGIN DIALOG @dialog FROM SERVICE Till TO SERVICE 'Refunds';
    SEND ON CONVERSATION @dialog ('Refund order 1038');
    SEND ON CONVERSATION @dialog ('Refund order 1039');
    BEGIN DIALOG @dialog FROM SERVICE Till TO SERVICE 'Warehouse';
    SEND ON CONVERSATION @dialog ('{{"order":1042,"urgent":true,"lines":[{{"sku":"hinge","count":12}}]}}');
    SEND ON CONVERSATION @dialog ('<order id="1043"><line sku="bolt">40</line><note>Side door</note><gift/></order>');
    SEND ON CONVERSATION @dialog (0x89504E470D0A1A0A0000000D49484452000000100000001008060000001FF3FF61);
    BEGIN DIALOG @lost FROM SERVICE Till TO SERVICE 'Packer';
    SEND ON CONVERSATION @lost (N'{{"order":1040,"note":"Grüße"}}');
    SEND ON CONVERSATION @lost (0x4F726465722031303431);
    END CONVERSATION @lost WITH ERROR = 50 DESCRIPTION = 'Nobody packs.';
    BEGIN TRY
        BEGIN TRANSACTION;
        WAITFOR (RECEIVE TOP (1) @dialog = conversation_handle FROM Picking);
        SET @number = 'twelve';
    END TRY
    BEGIN CATCH
        ROLLBACK;
    END CATCH"""


@pytest.fixture
def demo():
    with running("demo", "--stay", until=CONSOLE_LINE) as printed:
        yield Node(console_url(printed), Path(re.search(CONSOLE_LINE, printed)[1]).read_text().strip())


@pytest.fixture
def picture(console):
    page = console.page
    page.set_viewport_size({"width": 1200, "height": 800})

    def take(name):
        expect(page.locator(".loading")).to_have_count(0)
        page.mouse.move(0, 0)
        page.evaluate("scrollTo(0, 0)")
        for theme in ("dark", "light"):
            page.emulate_media(color_scheme=theme)
            page.screenshot(path=Path(FOLDER, f"{name}-{theme}.png"), full_page=True)

    return take


def test_every_page_is_pictured(demo, console, picture, silent_address):
    page = console.page
    page.goto(demo.url)
    expect(page.get_by_label("Login")).to_be_focused()
    picture("login")
    console.log_in(demo)
    console.press("Last 5 minutes")
    expect(page.locator(".chart").first.locator("rect").nth(CHART_SAMPLES)).to_be_attached()
    picture("overview")

    demo.sql("Shop", TROUBLE.format(silent_address=silent_address))
    console.open("Queues")
    console.shows("1 parked")
    picture("queues")
    demo.post("databases/Shop/queues/Returns/receive", lease_seconds=600, wait_seconds=60)
    console.open_queue("Returns")
    picture("queue-readers")
    console.open_queue("Picking")
    console.shows("Poison")
    picture("queue-json")
    page.get_by_role("button", name="<order").click()
    picture("queue-xml")
    page.get_by_role("button", name="Binary").click()
    picture("queue-hex")
    console.card("Parked groups").get_by_role("link").click()
    console.shows("Dialogs")
    picture("group")
    console.open("Conversations")
    picture("conversations")
    console.open_queue("Receipts")
    picture("queue-disabled")
    console.open("Map")
    console.shows("Unreachable")
    expect(page.locator(".box", has_text="Depot")).to_have_count(1)
    picture("map")
    console.open("Held messages")
    console.shows("Unreachable")
    picture("held")
    page.get_by_role("region", name="Queue disabled").get_by_role("button", name="Apply").click()
    picture("confirmation")
    console.press("Cancel")
    console.open("Dead letters")
    console.shows("Nobody packs.")
    picture("dead-letters")
    console.open("Send a message")
    page.get_by_label("From service").select_option("Till")
    page.get_by_label("To service").fill("Warehouse")
    console.press("Send")
    console.shows("Sent.")
    picture("send")
    page.locator(".notice a").click()
    console.shows("This end")
    picture("conversation")
    console.press("End with an error")
    page.get_by_label("Error code").fill("404")
    page.get_by_label("Description").fill("The order was withdrawn.")
    picture("ending")
    console.press("Cancel")
    console.open("Query")
    console.run("-- What is waiting?\nSELECT TOP (5) * FROM duologue.queues;\nGO\nPRINT 'Looked at the queues';")
    console.shows("Finished")
    picture("query")
    page.set_viewport_size({"width": 420, "height": 800})
    console.open("Overview")
    picture("narrow")


def test_the_pages_of_a_cluster_are_pictured(console, picture):
    page = console.page
    with joined_cluster("cluster.sql") as nodes:
        console.log_in(nodes["shop"])
        console.open("Cluster")
        expect(page.locator(".effects")).to_have_count(2)
        picture("cluster")
        console.card("Members").get_by_role("link", name="shop").click()
        console.shows("This member")
        picture("member")
        console.open("Map")
        picture("map-joined")

        alter_answers(page, "cluster", large_cluster)
        console.log_in(nodes["hub"])
        console.open("Cluster")
        console.shows("shop48")
        picture("cluster-of-50")
        console.card("Members").get_by_role("link", name="hub").click()
        console.shows("This member")
        picture("member-hub")
        page.unroute_all(behavior="ignoreErrors")


def test_the_pages_of_topics_are_pictured(console, picture):
    page = console.page
    with joined_cluster("topics.sql") as nodes:
        console.log_in(nodes["shop"])
        console.open("Topics")
        console.shows("Subscribed")
        picture("topics-elsewhere")
        console.log_in(nodes["hub"])
        nodes["hub"].sql(
            "Office",
            """CREATE TOPIC Orders; CREATE QUEUE Entries; CREATE SERVICE Ledger ON QUEUE Entries;
            CREATE SUBSCRIPTION Audit ON TOPIC 'Prices' TO SERVICE Ledger WITH SUBJECT = 'us.>', START = OLDEST;
            CREATE SUBSCRIPTION Rates ON TOPIC 'Currencies' TO SERVICE Ledger;""",
        )
        console.shows("Prices is held back")
        picture("overview-topic")
        console.open("Map")
        picture("map-topics")
        console.open("Topics")
        console.shows("Starting")
        picture("topics")
        page.get_by_role("link", name="Prices").click()
        console.shows("StockValue")
        picture("topic")
        page.get_by_role("link", name="StockValue").click()
        console.shows("This end")
        picture("conversation-topic")
        page.locator("dd a.mono").click()
        console.shows("Dialogs")
        picture("group-topic")
        console.open("Conversations")
        console.shows("Currencies")
        picture("conversations-topic")


def test_retries_are_pictured(node, console, picture):
    node.sql(
        "Shop",
        """CREATE TOPIC Orders; CREATE SUBSCRIPTION Picking ON TOPIC 'Orders' TO SERVICE Worker;
        ALTER QUEUE Jobs WITH POISON_MESSAGE_HANDLING (STATUS = ON, ACTION = RETRY, MAX_ATTEMPTS = 2);""",
    )
    node.post("databases/Shop/topics/Orders/messages", {"traceparent": TRACEPARENT}, subject="eu.new", json={"id": 7})
    node.roll_back("Jobs", reason="The stock database does not answer.", retry_after_seconds=240)
    node.send("Paint the fence")
    for _ in range(2):
        node.roll_back("Jobs", reason="There is no paint.", retry_after_seconds=0)
    node.send("Mend the gate")
    node.roll_back("Jobs", reason="The stock database does not answer.", retry_after_seconds=0)
    console.log_in(node)
    console.open_queue("Jobs")
    console.page.get_by_role("button", name="eu.new").click()
    console.shows("Its next attempt is in")
    picture("queue-retry")
    console.press("Resume all")
    expect(console.page.get_by_role("dialog")).to_be_visible()
    picture("resume-all")
    console.press("Cancel")
    console.card("Resting groups").get_by_role("link").last.click()
    console.shows("Dialogs")
    picture("group-resting")
