"""The workers of the manual."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from node import PATIENCE_SECONDS, wait_for

WORKERS = Path(__file__).parents[2] / "docs/workers"
# System.Data.SqlClient is marked obsolete (warning 618), and was built for an older .NET (1701).
COMPILE = """$references = (Get-Item "$PSHOME/System.Data.SqlClient.dll", "$PSHOME/ref/*.dll").FullName
    Add-Type -Path $args[0] -OutputAssembly $args[1] -ReferencedAssemblies $references `
        -CompilerOptions '/nowarn:618,1701'"""


def powershell(script, *arguments):
    return ["pwsh", "-NoProfile", "-CommandWithArgs", f"$ErrorActionPreference = 'Stop'; {script}", *arguments]


@dataclass
class Worker:
    store: Path
    log: Path

    def shipments(self):
        """Pairs of a tracking number and an item."""
        if self.store.is_file():
            with closing(sqlite3.connect(self.store)) as store:
                return store.execute("SELECT tracking, item FROM shipments").fetchall()
        return [tuple(label.read_text(encoding="utf-8").split("\n")) for label in self.store.glob("*.label")]


@pytest.fixture(scope="module", params=["python", "csharp"])
def program(request, tmp_path_factory):
    if request.param == "python":
        return [sys.executable, WORKERS / "worker.py"]
    library = tmp_path_factory.mktemp("csharp") / "Worker.dll"
    subprocess.run(powershell(COMPILE, WORKERS / "Worker.cs", library), check=True)
    return powershell("Add-Type -Path $args[0]; [Worker]::Main($args[1..2])", library)


@pytest.fixture
def worker(program, database, tmp_path):
    database.sql((WORKERS / "setup.sql").read_text())
    worker = Worker(tmp_path / "store", tmp_path / "log")
    command = [*program, database.settings, worker.store]
    with worker.log.open("w") as log, subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log) as process:
        try:
            waiting = "SELECT * FROM sys.dm_exec_requests WHERE database_id = DB_ID() AND wait_type LIKE 'BROKER%'"
            wait_for(lambda: database.sql(waiting))
            yield worker
            assert process.poll() is None
        finally:
            process.kill()
            print(worker.log.read_text())


def order(database, *items, then=""):
    sends = "".join(f"SEND ON CONVERSATION @dialog MESSAGE TYPE [Order] (0x{item.encode().hex()});" for item in items)
    return database.value(
        f"""DECLARE @dialog uniqueidentifier;
        BEGIN TRANSACTION;
        BEGIN DIALOG @dialog FROM SERVICE Shop TO SERVICE 'Depot' ON CONTRACT Shipping WITH ENCRYPTION = OFF;
        {sends} {then}
        COMMIT;
        SELECT @dialog;"""
    )


def receipt(database):
    receive = f"WAITFOR (RECEIVE TOP (1) message_body FROM Receipts), TIMEOUT {PATIENCE_SECONDS * 1000}"
    return database.value(receive).decode()


def wait_until_all_has_ended(database):
    wait_for(lambda: not database.sql("SELECT * FROM sys.conversation_endpoints WHERE state <> 'CD'"))


def test_replies_and_ends_conversations(worker, database):
    dialog = order(database, "чай", "чай")
    receipts = [receipt(database), receipt(database)]
    assert sorted(worker.shipments()) == sorted((tracking, "чай") for tracking in receipts)
    database.sql(f"END CONVERSATION '{dialog}'")
    wait_until_all_has_ended(database)

    order(database, "rice", then="END CONVERSATION @dialog WITH ERROR = 50 DESCRIPTION = 'Gone home';")
    wait_until_all_has_ended(database)
    assert "Gone home" in worker.log.read_text()
    assert "Connecting again" not in worker.log.read_text()


def test_ships_once_though_the_node_dies_before_the_commit(worker, database, node):
    # The reply waits for a lock that is held until the node dies.
    database.sql(
        """EXEC sp_rename 'Reply', 'ReplyNow';
        EXEC sp_getapplock 'Gate', 'Exclusive', 'Session';
        GO
        CREATE PROCEDURE Reply @dialog uniqueidentifier, @receipt varbinary(max) AS
            EXEC sp_getapplock 'Gate', 'Shared';
            EXEC ReplyNow @dialog, @receipt;"""
    )
    order(database, "tea", "rice")
    [(tea, _)] = wait_for(worker.shipments)
    node.kill()
    database.disconnect()
    try:
        wait_for(lambda: "Connecting again" in worker.log.read_text())
    finally:
        node.start()

    assert receipt(database) == tea
    rice = receipt(database)
    assert sorted(worker.shipments()) == sorted([(tea, "tea"), (rice, "rice")])
    assert database.sql("SELECT * FROM Orders UNION ALL SELECT * FROM Receipts") == []
