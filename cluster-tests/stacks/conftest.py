from uuid import uuid4

import pytest
import sqlalchemy as sa

from node import HOST, PASSWORD, Node

URL_OPTIONS = {
    "pyodbc": {"driver": "ODBC Driver 18 for SQL Server", "TrustServerCertificate": "yes"},
    "pymssql": {},
    "mssqlpython": {"TrustServerCertificate": "yes"},
}


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    with Node(tmp_path_factory.mktemp("node") / "data") as node:
        yield node


@pytest.fixture
def database(node):
    with node.create_database(f"test_{uuid4().hex}") as database:
        yield database


@pytest.fixture
def jobs(database):
    """The queue Jobs, with the messages 'a', 'b' and 'c', each on a dialog of its own."""
    database.sql(
        """CREATE QUEUE Replies; CREATE SERVICE Till ON QUEUE Replies;
        CREATE QUEUE Jobs; CREATE SERVICE Worker ON QUEUE Jobs ([DEFAULT]);"""
    )
    for body in "abc":
        database.sql(
            f"""DECLARE @dialog uniqueidentifier;
            BEGIN DIALOG @dialog FROM SERVICE Till TO SERVICE 'Worker' WITH ENCRYPTION = OFF;
            SEND ON CONVERSATION @dialog ('{body}');"""
        )


@pytest.fixture
def make_engine(database):
    engines = []

    def make(driver, **options):
        url = sa.URL.create(f"mssql+{driver}", "sa", PASSWORD, HOST, database.port, database.name, URL_OPTIONS[driver])
        if driver == "pymssql":
            options["connect_args"] = {"use_datetime2": True}  # Or else it sends only milliseconds.
        engines.append(sa.create_engine(url, **options))
        return engines[-1]

    yield make
    for engine in engines:
        engine.dispose()


@pytest.fixture(params=URL_OPTIONS)
def engine(request, make_engine):
    """SQLAlchemy, over each of its drivers."""
    return make_engine(request.param)
