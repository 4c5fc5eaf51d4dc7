import os
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import pytds  # type: ignore[import-untyped]

HOST = "127.0.0.1"
PASSWORD = "For-tests-0nly"
PATIENCE_SECONDS = 20

T = TypeVar("T")


class Node:
    """A node on loopback, which stops when the process that started it does."""

    def __init__(self, folder: Path, port: int = 0) -> None:
        self.folder = folder
        self.port = port

    def start(self) -> None:
        addresses = ["--sql", f"{HOST}:{self.port}", "--quic", f"{HOST}:0", "--http", f"{HOST}:0"]
        command = [os.environ["DUOLOGUE_BINARY"], "serve", "--data", str(self.folder), "--stop-with-stdin", *addresses]
        environment = os.environ | {"DUOLOGUE_SA_PASSWORD": PASSWORD}
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        assert self.process.stdout
        printed = ""
        while "Ready." not in printed:
            line = self.process.stdout.readline()
            assert line, f"{command} stopped after printing: {printed}"
            printed += line
        self.port = int(re.findall(r"SQL.*?127\.0\.0\.1:(\d+)", printed)[0])

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        status = self.process.poll()
        self.kill()
        assert status is None, f"The node stopped by itself, with status {status}"

    def create_database(self, name: str) -> "Database":
        with Database(self.port, "master") as master:
            master.sql(f"CREATE DATABASE {name}")
        return Database(self.port, name)


@dataclass
class Database:
    """Prepares and inspects a database through python-tds, beside the driver that is being tested."""

    port: int
    name: str
    connection: pytds.Connection | None = None

    @property
    def settings(self) -> str:
        """A connection string that SqlClient and mssql-python both take."""
        return f"Server=tcp:{HOST},{self.port};Database={self.name};UID=sa;PWD={PASSWORD};TrustServerCertificate=yes"

    @property
    def odbc_settings(self) -> str:
        return f"Driver={{ODBC Driver 18 for SQL Server}};{self.settings}"

    def sql(self, script: str) -> list[Any]:
        """Runs batches with GO between them, and returns the rows of the last result."""
        self.connection = self.connection or pytds.connect(
            HOST, self.name, "sa", PASSWORD, port=self.port, autocommit=True, timeout=PATIENCE_SECONDS
        )
        rows: list[Any] = []
        with self.connection.cursor() as cursor:
            for batch in re.split(r"(?m)^\s*GO$", script):
                cursor.execute(batch)
                more = True
                while more:
                    rows = cursor.fetchall() if cursor.description else rows
                    more = bool(cursor.nextset())
        return rows

    def value(self, script: str) -> Any:
        [(value,)] = self.sql(script)
        return value

    def disconnect(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()


def wait_for(condition: Callable[[], T]) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "Waited in vain"
        time.sleep(0.05)
    return value
