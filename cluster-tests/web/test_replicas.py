import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from conftest import PASSWORD, Node, console_url, running

MANIFEST = Path(__file__).parent / "../../deploy/replica-set/kubernetes.yml"


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def members(tmp_path):
    """The members a, b and c, each with what stops it. The first leads."""
    certs = [os.environ["DUOLOGUE_BINARY"], "certs", "--dir", tmp_path / "certs", *"abc"]
    subprocess.run(certs, check=True, capture_output=True)
    roster = ",".join(f"{name}=127.0.0.1:{free_udp_port()}" for name in "abc")

    def start(name, stack):
        addresses = [word for flag in ("--sql", "--quic", "--http") for word in (flag, "127.0.0.1:0")]
        folders = ["--data", str(tmp_path / name), "--certs", str(tmp_path / "certs" / name)]
        arguments = ["serve", "--members", roster, "--stop-with-stdin", *folders, *addresses]
        printed = stack.enter_context(
            running(*arguments, until=r"Ready\.", environment={"DUOLOGUE_SA_PASSWORD": PASSWORD})
        )
        return Node(console_url(printed), PASSWORD), stack

    with ExitStack() as a, ExitStack() as b, ExitStack() as c, ThreadPoolExecutor() as pool:
        yield list(pool.map(start, "abc", (a, b, c)))


def test_the_console_of_a_follower_shows_the_set_and_its_loss_of_a_member(members, console):
    (leader, _), (follower, _), (_, last) = members
    console.log_in(follower)
    console.page.get_by_role("link", name="Replicas").click()
    expect(console.page.get_by_role("row").filter(has_text="Follower")).to_have_count(2)
    expect(console.page.locator(".tile", has_text="May fail").locator("strong")).to_have_text("1")

    last.close()
    console.shows("Not connected")
    console.shows("The set is unprotected")
    for member in (leader, follower):
        metrics = requests.get(f"{member.url}/metrics", auth=member.credentials, timeout=60).text
        assert "duologue_replica_has_leader 1\n" in metrics
        check = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True)
        assert (check.returncode, check.stdout + check.stderr) == (0, "")


def test_a_lone_node_says_that_it_is_not_replicated(node, console):
    console.log_in(node)
    console.page.get_by_role("link", name="Replicas").click()
    console.shows("This node is not replicated")


def test_the_stateful_set_fits_the_schemas_and_a_misspelt_one_does_not(tmp_path):
    misspelt = tmp_path / "misspelt.yml"
    misspelt.write_text(MANIFEST.read_text().replace("podManagementPolicy", "podManagementPolicies"))
    checks = [
        subprocess.run(["kubernetes-validate", "--strict", file], capture_output=True, text=True)
        for file in (MANIFEST, misspelt)
    ]
    assert [check.returncode == 0 for check in checks] == [True, False], checks
    assert checks[0].stdout.count("passed for resource") == 4
