from playwright.sync_api import expect

from conftest import MARKUP, joined_cluster
from test_cluster import alter_answers
from test_console import bracketed

TRACEPARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


def behind_for_an_hour(status):
    for topic in (topic for database in status["databases"] for topic in database["topics"]):
        topic["behind_seconds"] = None if topic["behind_seconds"] is None else 3600
    return status


def test_a_topic_names_who_holds_it_back_and_its_subscriptions_are_paged_and_searched(node, console):
    name, quoted = bracketed(MARKUP), MARKUP.replace("'", "''")
    subscribe = f"ON TOPIC '{quoted}' TO SERVICE"
    node.sql(
        "Shop",
        f"""CREATE TOPIC {name} WITH RETENTION = 150; CREATE TOPIC Other;
        CREATE SUBSCRIPTION {name} {subscribe} Till;
        CREATE SUBSCRIPTION Unrelated ON TOPIC 'Other' TO SERVICE Till;
        {"".join(f"CREATE SUBSCRIPTION s{n:02} {subscribe} Worker WITH SUBJECT = 'to.{n}.>';" for n in range(51))}
        WHILE (SELECT SUM(subscriptions) FROM duologue.topics) < 53 WAITFOR DELAY '0:0:0.02';
        ALTER QUEUE Replies WITH STATUS = OFF;
        PUBLISH TO TOPIC {name} ('One'); PUBLISH TO TOPIC {name} ('Two');
        WHILE (SELECT MAX(greatest_lag) FROM duologue.topics) < 2 WAITFOR DELAY '0:0:0.02';""",
    )
    page, rows = console.page, console.page.locator("tbody tr")
    alter_answers(page, "status", behind_for_an_hour)
    console.log_in(node)
    expect(page.get_by_role("link", name=f"{MARKUP} is held back by {MARKUP}")).to_be_visible()
    console.open("Topics")
    expect(rows).to_contain_text([f"Held backBy {MARKUP}, for 60 min5222", "OtherShopFlowing100"])
    console.shows("This database subscribes to no topic of another.")
    page.get_by_label("Filter").fill("onerror")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").click()

    console.shows("The topic keeps 2 messages for that subscription")
    expect(console.card("What it keeps")).to_contain_text("and at least 150 s")
    expect(console.card("What it keeps")).to_contain_text(f"Held back by{MARKUP}, to the service Till")
    expect(rows).to_have_count(50)
    expect(rows.first).to_contain_text(f"{MARKUP}TillAny subjectThis nodeShopBehind")
    expect(page.locator("main img")).to_have_count(0)
    console.press("Later")
    expect(rows).to_have_text([f"s{n}Workerto.{n}.>This nodeShopCurrent0" for n in (49, 50)])
    for sought, found in [("TO.7.", "s07"), (MARKUP, MARKUP), ("s33", "s33")]:
        console.search(sought)
        expect(rows.get_by_role("link")).to_have_text([found])
    page.get_by_label("State").select_option("Behind")
    console.shows("No subscription matches")
    console.search("")
    page.reload()
    expect(rows.get_by_role("link")).to_have_text([MARKUP])

    node.sql("Shop", f"DROP TOPIC {name}")
    console.shows("no such topic")
    page.unroute_all(behavior="ignoreErrors")


def test_the_other_pages_know_a_topic_from_a_service(node, console):
    node.sql("master", "CREATE DATABASE Office")
    node.sql("Office", "CREATE TOPIC Prices; GRANT SEND ON SERVICE::Prices TO public")
    node.sql(
        "Shop",
        """CREATE TOPIC News;
        CREATE SUBSCRIPTION Shelf ON TOPIC 'Prices' TO SERVICE Worker;
        CREATE SUBSCRIPTION Hopeful ON TOPIC 'Nowhere' TO SERVICE Worker;""",
    )
    node.post("databases/Office/topics/Prices/messages", {"traceparent": TRACEPARENT}, subject="eu.hinge", text="2.40")
    node.sql("Shop", "WHILE NOT EXISTS (SELECT * FROM Jobs) WAITFOR DELAY '0:0:0.02'")
    page = console.page
    console.log_in(node)
    console.open_queue("Jobs")
    for fact in ("Subjecteu.hinge", f"Traceparent{TRACEPARENT}", "Delivery count1"):
        expect(page.locator(".message-detail")).to_contain_text(fact)

    console.open("Topics")
    page.get_by_label("Subscriptions of the database").select_option("Shop")
    elsewhere = console.card("Subscriptions to topics elsewhere")
    expect(elsewhere.locator("tbody tr")).to_have_text(
        [
            "HopefulNowhereNot known yetWorkerAny subjectNewStarting",
            "ShelfPricesThis nodeOfficeWorkerAny subjectNewSubscribed",
        ]
    )
    elsewhere.get_by_role("link", name="Prices").click()
    console.card("Subscriptions, slowest first").get_by_role("link", name="Shelf").click()
    expect(console.card("This end")).to_contain_text("TopicPricesSubscriberWorker")
    expect(console.card("This end")).not_to_contain_text("Queue")
    page.locator("dd a.mono").click()
    console.card("This group").get_by_role("link", name="Prices").click()
    console.shows("What it keeps")

    console.open("Map")
    page.locator("a.box", has_text="Topic · 1 subscriber").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Prices")
    console.open("Send a message")
    expect(page.get_by_label("From service").locator("option")).to_have_text(["Till", "Worker"])


def test_each_end_of_a_subscription_names_the_node_of_the_other(console):
    with joined_cluster("topics.sql") as nodes:
        console.log_in(nodes["shop"])
        console.open("Topics")
        console.shows("No topics yet")
        console.shows("ShelfPricesPriceshubTilleu.*LastSubscribed")
        console.log_in(nodes["hub"])
        console.open("Topics")
        console.page.get_by_role("link", name="Prices").click()
        rows = console.card("Subscriptions, slowest first").locator("tbody tr")
        expect(rows).to_contain_text(["StockValueStockAny subjectdepotBehind", "ShelfPricesTilleu.*shopCurrent0"])
        console.search("DEPOT")
        expect(rows).to_have_count(1)
