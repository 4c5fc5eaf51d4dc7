from playwright.sync_api import expect


def send_all(node, *bodies):
    """Sends on one dialog, and waits until the last has arrived."""
    sends = "".join(f"SEND ON CONVERSATION @dialog ({body});" for body in bodies)
    node.sql(
        "Shop",
        f"""DECLARE @dialog uniqueidentifier;
        BEGIN TRANSACTION; BEGIN DIALOG @dialog FROM SERVICE Till TO SERVICE 'Worker'; {sends} COMMIT;
        WHILE EXISTS (SELECT * FROM sys.transmission_queue) WAITFOR DELAY '0:0:0.02';""",
    )


def test_a_queue_is_paged_and_searched_and_names_its_readers(node, console):
    send_all(node, *(f"'Job {number}.'" for number in range(51)))
    send_all(node, "N'Grüße & more'", "'Last'")
    page, previews = console.page, console.page.locator(".message-list .choice > span")
    console.log_in(node)
    console.open_queue("Jobs")
    expect(console.card("Readers")).to_contain_text("No session is reading this queue.")
    expect(previews).to_have_count(50)
    console.press("Later")
    expect(previews).to_have_text(["Job 50.", "Grüße & more", "Last"])
    console.press("Earlier")
    expect(previews.first).to_have_text("Job 0.")

    console.search("no such text")
    console.shows("No message matches")
    console.search("GRÜßE &")
    expect(previews).to_have_text(["Grüße & more"])
    handle, group = page.locator("dd a").all_inner_texts()
    for kind, sought in [("Conversation handle", handle), ("Group", group)]:
        page.get_by_label("Search by").select_option(kind)
        console.search("")
        expect(previews).to_have_count(50)
        console.search(sought)
        expect(previews).to_have_text(["Grüße & more", "Last"])

    node.post("databases/Shop/queues/Jobs/receive", lease_seconds=600)
    page.reload()
    expect(previews).to_have_text(["Grüße & more", "Last"])
    expect(console.card("Readers").locator("tbody tr")).to_contain_text(["In transactionsa"])


def test_the_poison_message_is_marked_in_a_queue_that_is_off_and_in_a_parked_group(node, console):
    send_all(node, "'1'", "'two'", "'3'")
    send_all(node, "'4'", "'5'")
    node.sql("Shop", "RECEIVE TOP (1) * FROM Jobs")
    node.fail_on_first_job("DISABLE_QUEUE")
    page, entries = console.page, console.page.locator(".message-list .choice")

    def has_marks(*marks):
        expect(entries.locator("b")).to_have_text([f"{mark}DEFAULT" for mark in marks])

    console.log_in(node)
    console.open_queue("Jobs")
    has_marks("Poison", "", "", "")
    page.get_by_role("link", name="Show the poison message").click()
    has_marks("Poison", "")
    expect(page.locator("pre")).to_have_text("two")
    console.press("Enable the queue")
    has_marks("", "")

    node.fail_on_first_job("PARK")
    console.open_queue("Jobs")
    has_marks("Poison", "Parked", "", "")
    console.card("Parked groups").get_by_role("link").click()
    console.shows("after 1 attempt")
    console.press("Resume")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_role("link", name="Its messages in Jobs").click()
    has_marks("", "")
