import json
import os
import re
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pytest
import requests
from playwright.sync_api import Page, expect, sync_playwright

PASSWORD = "pässword: for tests"
PATIENCE_SECONDS = 60
MARKUP = "<img src=x onerror=alert(1)>]'\"/&amp;"


@dataclass
class Node:
    url: str
    password: str

    @property
    def credentials(self):
        return (b"sa", self.password.encode())

    def post(self, path, headers=None, **body):
        url = f"{self.url}/v1/{path}"
        answer = requests.post(url, json=body, headers=headers, auth=self.credentials, timeout=PATIENCE_SECONDS)
        assert answer.ok, answer.text
        return answer.json()

    def sql(self, database, sql, **parameters):
        """Returns the rows of the last result."""
        results = self.post("sql", database=database, sql=sql, parameters=parameters)["results"]
        return results[-1]["rows"] if results else []

    def create_shop(self):
        self.sql("master", "CREATE DATABASE Shop")
        self.sql(
            "Shop",
            """CREATE QUEUE Replies; CREATE SERVICE Till ON QUEUE Replies;
            CREATE QUEUE Jobs; CREATE SERVICE Worker ON QUEUE Jobs ([DEFAULT]);""",
        )

    def send(self, body, to="Worker"):
        """Sends on a new dialog from the shop's till, and returns its handle."""
        sql = """DECLARE @dialog uniqueidentifier;
            BEGIN DIALOG @dialog FROM SERVICE Till TO SERVICE @target WITH ENCRYPTION = OFF;
            SEND ON CONVERSATION @dialog (CAST(@body AS varchar(max)));
            SELECT @dialog;"""
        return self.sql("Shop", sql, target=to, body=body)[0][0]

    def lose(self, *bodies, to="Packer"):
        """Sends T-SQL expressions on one dialog to a service that is not there, and makes them dead letters."""
        sends = "".join(f"SEND ON CONVERSATION @dialog ({body});" for body in bodies)
        sql = f"""DECLARE @dialog uniqueidentifier;
            BEGIN DIALOG @dialog FROM SERVICE Till TO SERVICE @target; {sends}
            END CONVERSATION @dialog WITH ERROR = 50 DESCRIPTION = @target;
            WHILE EXISTS (SELECT * FROM sys.transmission_queue
                WHERE conversation_handle = @dialog AND message_type_name = 'DEFAULT') WAITFOR DELAY '0:0:0.02';"""
        self.sql("Shop", sql, target=to)

    def roll_back(self, queue, **explanation):
        """Receives the queue's next message, and fails on it."""
        received = self.post(f"databases/Shop/queues/{quote(queue, safe='')}/receive", wait_seconds=PATIENCE_SECONDS)
        self.post(f"transactions/{received['transaction']}/rollback", **explanation)

    def fail_on_first_job(self, action):
        self.sql(
            "Shop",
            f"ALTER QUEUE Jobs WITH POISON_MESSAGE_HANDLING (STATUS = ON, ACTION = {action}, MAX_ATTEMPTS = 1)",
        )
        self.sql(
            "Shop",
            """DECLARE @body varchar(100), @number int;
            BEGIN TRY
                BEGIN TRANSACTION;
                WAITFOR (RECEIVE TOP (1) @body = CAST(message_body AS varchar(100)) FROM Jobs);
                SET @number = @body;
            END TRY
            BEGIN CATCH
                ROLLBACK;
            END CATCH""",
        )


@contextmanager
def running(*arguments, until, environment=None):
    """Runs the binary, and yields what it has printed once that matches `until`."""
    command = [os.environ["DUOLOGUE_BINARY"], *arguments]
    with subprocess.Popen(
        command, env=os.environ | (environment or {}), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            printed = ""
            while not re.search(until, printed):
                line = process.stdout.readline()
                assert line, f"{command} stopped after printing: {printed}"
                printed += line
            yield printed
            assert process.poll() is None, f"{command} stopped during the test"
        finally:
            process.terminate()


def console_url(printed):
    return re.search(r"http://127\.0\.0\.1:\d+", printed)[0]


@contextmanager
def joined_cluster(script):
    """Runs a script of `duologue test`, and yields the nodes that it leaves, by name."""
    with running("test", "--stay", Path(__file__).with_name(script), until=r'"nodes"') as printed:
        yield {name: Node(its["http"], its["password"]) for name, its in json.loads(printed)["nodes"].items()}


@pytest.fixture
def node(tmp_path):
    addresses = [word for flag in ("--sql", "--quic", "--http") for word in (flag, "127.0.0.1:0")]
    arguments = ["serve", "--data", str(tmp_path / "data"), "--stop-with-stdin", *addresses]
    with running(*arguments, until=r"Ready\.", environment={"DUOLOGUE_SA_PASSWORD": PASSWORD}) as printed:
        node = Node(console_url(printed), PASSWORD)
        node.create_shop()
        yield node


@pytest.fixture
def silent_address():
    """Where a route finds no node, and no other program either."""
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{silent.getsockname()[1]}"


@dataclass
class Console:
    page: Page

    def log_in(self, node, login="sa"):
        policy = self.page.goto(node.url).headers["content-security-policy"]
        assert "require-trusted-types-for 'script'" in policy
        self.page.get_by_label("Login").fill(login)
        self.page.get_by_label("Password").fill(node.password)
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("heading", name="Overview")).to_be_visible()

    def open(self, title):
        self.page.get_by_role("navigation").get_by_role("link", name=title).click()

    def open_queue(self, name):
        self.open("Queues")
        self.page.get_by_role("link", name=name, exact=True).click()

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def search(self, text):
        self.page.get_by_label("Find").fill(text)
        self.press("Search")

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def run(self, script):
        self.page.get_by_label("SQL").fill(script)
        self.page.keyboard.press("Control+Enter")

    def shows(self, text):
        expect(self.page.get_by_role("main")).to_contain_text(text)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path="/usr/bin/chromium")


@pytest.fixture
def console(browser):
    """A browser tab that fails its test on an uncaught error, a pop-up or a breach of the content security policy."""
    faults = []
    with browser.new_context(viewport={"width": 1360, "height": 900}, reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        context.expose_function("reportViolation", lambda violation: faults.append(violation))
        context.add_init_script(
            "addEventListener('securitypolicyviolation', (e) => reportViolation(`${e.violatedDirective} ${e.sample}`))"
        )
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(f"Pop-up: {dialog.message}"), dialog.dismiss()))
        yield Console(page)
    assert faults == []
