import re
from copy import deepcopy

from playwright.sync_api import expect

from conftest import MARKUP, joined_cluster

MEMBERS = 50


def alter_answers(page, path, alter):
    """The node's real answer is the model, so that a field that it renames fails the test."""

    def answer(route):
        route.fulfill(json=alter(route.fetch().json()))

    page.route(f"**/v1/{path}", answer)


def large_cluster(cluster):
    """A hub with 49 shops. The last is down, and the first 12 hold messages for it."""
    names = ["hub", *(f"shop{number}" for number in range(1, MEMBERS))]
    model = next(node for node in cluster["nodes"] if node["is_local"])
    nodes = [deepcopy(model) for _ in names]
    down = {"kind": "unreachable", "is_error": True, "text": "It cannot be reached: it does not answer."}
    held = {"kind": "held", "is_error": True, "text": "It holds 3 messages: unreachable."}
    for place, (node, name) in enumerate(zip(nodes, names, strict=True)):
        node.update(name=name, is_first=place == 0, is_local=place == 0, console=f"https://{name}.test:4080")
        troubles = [held] if 1 <= place <= 12 else []
        node["health"].update(links=["hub"], troubles=troubles, held_messages=3 * len(troubles), replicas=[])
    roles = {"a": "leader", "b": "follower", "c": "follower"}
    replicas = [{"name": name, "role": role, "is_connected": name != "c"} for name, role in roles.items()]
    nodes[0]["health"].update(links=names[1:-1], replicas=replicas)
    nodes[-1]["health"] = None
    effects = [{"node": name, "trouble": held, "effects": []} for name in names[1:13]]
    return {"is_joined": True, "nodes": nodes, "attention": [{"node": names[-1], "trouble": down, "effects": effects}]}


def test_a_member_shows_the_whole_cluster_with_causes_above_their_effects(console):
    page = console.page
    with joined_cluster("cluster.sql") as nodes:
        console.log_in(nodes["hub"])
        expect(page).to_have_title("Overview · hub · Duologue")
        console.log_in(nodes["shop"])
        console.open("Cluster")
        expect(page).to_have_title("Cluster · shop · Duologue")
        expect(page.locator(".node-name b")).to_have_text("shop")

        rows = console.card("Members").locator("tbody tr")
        expect(rows).to_contain_text(["depotUnreachable", "hubFirst nodeIn trouble", "shopThis nodeIn trouble"])
        expect(rows.nth(2).get_by_role("cell").nth(6)).to_contain_text("hub")
        expect(rows.nth(1).get_by_role("link", name="Open")).to_have_attribute("href", nodes["hub"].url + "/")
        causes = console.card("Needs attention").locator("> .cause")
        off = causes.filter(has=page.locator("> .concern", has_text="hubIt has 1 queue switched off."))
        expect(off.locator(".effects")).to_contain_text("shopIt holds 1 message: queue disabled.")
        expect(causes.locator("> .concern", has_text="depotIt cannot be reached")).to_be_visible()
        expect(page.get_by_role("main")).not_to_contain_text(re.compile("Office|Invoices"))

        off.locator(".effects a").click()
        console.shows("The cause is at hub. It has 1 queue switched off.")
        expect(console.card("Open links").get_by_role("link", name="hub")).to_be_visible()


def test_fifty_members_can_be_read_and_what_they_say_stays_text(node, console):
    page = console.page

    def with_hostile_member(real):
        cluster = large_cluster(real)
        cluster["nodes"][20].update(name=MARKUP, console="javascript:alert(1)", address=MARKUP)
        cluster["nodes"][20]["health"].update(version=MARKUP, links=[MARKUP + "2"])
        return cluster

    console.log_in(node)
    console.open("Cluster")
    console.shows("This node is in no joined cluster")

    alter_answers(page, "cluster", with_hostile_member)
    alter_answers(page, "status", lambda status: status | {"cluster_problem": MARKUP})
    page.reload()
    rows = console.card("Members").locator("tbody tr")
    expect(rows).to_have_count(MEMBERS)
    expect(rows.first).to_contain_text("shop49Unreachable")
    expect(rows.filter(has_text="First node")).to_contain_text("2 of 3 connected48 nodes")
    expect(page.locator(".effects .concern")).to_have_count(3)
    console.press("Show all")
    expect(page.locator(".effects .concern")).to_have_count(12)
    expect(page.get_by_role("link", name="Open ↗")).to_have_count(MEMBERS - 1)

    page.get_by_label("Filter").press_sequentially("<IMG")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").click()
    expect(console.card("Open links")).to_contain_text(MARKUP + "2")
    expect(page.locator("main img, main [target]")).to_have_count(0)
    page.goto(f"{node.url}/#/member?name=hub")
    expect(console.card("Replica set").locator("tbody tr").last).to_have_text("cFollowerNot connected")
    expect(console.card("Open links").get_by_role("link")).to_have_count(47)

    console.open("Overview")
    expect(console.card("Needs attention").get_by_role("link", name=MARKUP)).to_have_attribute("href", "#/cluster")
    page.unroute_all(behavior="ignoreErrors")


def test_the_charts_show_the_hour_before_the_page_was_opened_by_a_node_whose_clock_is_off(node, console):
    def an_hour(samples):
        model, start = samples[-1], samples[-1]["time"] - 5 * 3_600_000
        assert {"messages_sent", "ready_messages"} <= model.keys()
        return [
            model | {"time": start + 10_000 * at, "messages_sent": 70 * at, "ready_messages": 500 * (at < 100)}
            for at in range(361)
        ]

    alter_answers(console.page, "history", an_hour)
    console.log_in(node)
    rates, backlog = console.card("Messages per second"), console.card("Backlog")
    expect(rates.locator(".times")).to_contain_text(re.compile("(59|60) min ago"))
    expect(rates.locator("rect title").nth(1)).to_contain_text("Sent: 7")
    expect(backlog.locator(".amounts span").first).to_have_text("600")
    console.press("Last 5 minutes")
    expect(rates.locator(".times")).to_contain_text(re.compile("^[45] min ago"))
    expect(backlog.locator(".amounts span").first).to_have_text("2")
    console.page.unroute_all(behavior="ignoreErrors")
