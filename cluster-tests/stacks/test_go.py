"""Debian's go-mssqldb is too old to have table-valued parameters."""

import json
import subprocess
from pathlib import Path

import pytest

from node import HOST, PASSWORD, PATIENCE_SECONDS


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "client"
    subprocess.run(["go", "build", "-o", program, Path(__file__).with_name("client.go")], check=True)
    return program


@pytest.fixture
def go(client, database):
    database.sql("CREATE TABLE Crate (id int PRIMARY KEY, label nvarchar(20))")
    url = f"sqlserver://sa:{PASSWORD}@{HOST}:{database.port}?database={database.name}"
    return lambda scenario: json.loads(subprocess.check_output([client, url, scenario], timeout=PATIENCE_SECONDS))


def test_parameters(go):
    echo = {"Number": 42, "Text": "чай", "Bytes": "YWJj", "Moment": "2024-02-29T01:02:03.456789Z", "Null": None}
    assert go("parameters") == echo


def test_transactions(go, database):
    assert go("transactions") == [1, 1]
    assert database.sql("SELECT id FROM Crate") == [(1,)]


def test_reuse_after_a_timeout(go, database):
    assert go("timeout") == {"timed out": True, "same session": True}
    assert database.sql("SELECT id FROM Crate") == []


def test_bulk_copy(go, database):
    assert go("bulk") == 1000
    assert database.sql("SELECT label, SUM(id) FROM Crate GROUP BY label") == [("чай", 500500)]


@pytest.mark.usefixtures("jobs")
def test_receive_and_send(go, database):
    reply = go("broker")
    left = [body for (body,) in database.sql("SELECT CAST(message_body AS varchar(9)) FROM Jobs")]
    assert sorted([reply.removeprefix("done "), *left]) == ["a", "b", "c"]
    assert reply.startswith("done ")
