from playwright.sync_api import expect

from conftest import MARKUP

GROUP = "0A1B2C3D-0000-4000-8000-000000000007"


def test_conversations_are_paged_searched_and_seen_by_their_group(node, console):
    node.sql(
        "Shop",
        """DECLARE @dialog uniqueidentifier, @group uniqueidentifier = @id, @made int = 0;
        BEGIN TRANSACTION;
        WHILE @made < 52 BEGIN
            BEGIN DIALOG @dialog FROM SERVICE Till TO SERVICE 'Packer' WITH RELATED_CONVERSATION_GROUP = @group;
            SET @made += 1;
        END
        COMMIT""",
        id=GROUP,
    )
    handle = node.send("Anyone there?", to=MARKUP)
    [[conversation]] = node.sql("Shop", "SELECT conversation_id FROM sys.conversation_endpoints WHERE state = 'CO'")
    page, rows = console.page, console.page.locator("tbody tr")
    console.log_in(node)
    console.open("Conversations")
    expect(rows).to_have_count(50)
    console.press("Later")
    expect(rows).to_contain_text(["Packer", "Packer", f"{handle}TillInitiator, to {MARKUP}Conversing1"])
    expect(page.get_by_role("button", name="Later")).to_be_disabled()

    for sought in (MARKUP.upper()[:-2], handle.lower(), conversation):
        console.search("%")
        console.shows("No conversation matches")
        console.search(sought)
        expect(rows).to_contain_text([handle])
        expect(rows).to_have_count(1)
    console.search("till")
    expect(rows).to_have_count(50)
    page.get_by_label("State").select_option("Conversing")
    expect(rows).to_have_count(1)
    rows.get_by_role("link", name=handle).click()
    expect(console.card("This end")).to_contain_text(conversation)
    page.go_back()
    expect(page.get_by_label("Find")).to_have_value("till")
    expect(rows).to_have_count(1)

    page.get_by_label("State").select_option("Any")
    console.search(GROUP)
    rows.first.get_by_title(GROUP).click()
    expect(console.card("This group")).to_contain_text("Its messages in Replies")
    expect(rows).to_have_count(50)
    console.press("Later")
    expect(rows).to_have_count(2)


def test_a_conversation_ends_with_an_error_once_it_has_a_code_and_a_description(node, console):
    handle, page = node.send("Paint the fence"), console.page
    console.log_in(node)
    page.goto(f"{node.url}/#/conversation?database=Shop&handle={handle}")
    console.press("End with an error")
    page.get_by_label("Error code").fill("0")
    page.get_by_label("Description").fill("No paint's left")
    console.press("Send the error")
    expect(page.get_by_label("Error code")).to_be_focused()
    page.get_by_label("Error code").fill("4711")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("The conversation is ended.")

    [[error]] = node.sql(
        "Shop",
        """WHILE NOT EXISTS (SELECT * FROM Jobs WHERE message_type_name LIKE '%/Error') WAITFOR DELAY '0:0:0.02';
        SELECT CAST(message_body AS nvarchar(max)) FROM Jobs WHERE message_type_name LIKE '%/Error'""",
    )
    assert "<Code>4711</Code><Description>No paint's left</Description>" in error
