"""Microsoft's ODBC driver, through pyodbc and through mssql-python."""

from contextlib import ExitStack, closing
from datetime import datetime
from decimal import Decimal

import mssql_python
import pyodbc
import pytest

from node import PATIENCE_SECONDS

MARS = ";MARS_Connection=yes"
# About 4 MB, which is far more than a client lets the node send unasked.
LARGE = """WITH Digit AS (SELECT n FROM (VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)) AS d (n))
    SELECT a.n * 100 + b.n * 10 + c.n AS n, REPLICATE('x', 4000) FROM Digit a, Digit b, Digit c ORDER BY n"""
NOTES = [
    ("чай", datetime(2024, 2, 29, 1, 2, 3, 456789), Decimal("1.2345"), 1),
    (None, None, None, 2),
    ("東京", datetime(1999, 12, 31, 23, 59, 59, 1), Decimal("-7.0001"), 3),
]


@pytest.fixture
def connect(database):
    with ExitStack() as connections:

        def connect(more="", **options):
            connection = connections.enter_context(closing(pyodbc.connect(database.odbc_settings + more, **options)))
            connection.timeout = PATIENCE_SECONDS
            return connection

        yield connect


@pytest.fixture
def notes(database):
    database.sql(
        """CREATE TABLE Note (text nvarchar(20), seen datetime2(6), amount decimal(9, 4), id int PRIMARY KEY);
        CREATE TYPE Notes AS TABLE (text nvarchar(20), seen datetime2(6), amount decimal(9, 4), id int);
        GO
        CREATE PROCEDURE AddNote @text nvarchar(20), @seen datetime2(6), @amount decimal(9, 4), @id int AS
            INSERT Note VALUES (@text, @seen, @amount, @id);
        GO
        CREATE PROCEDURE AddNotes @notes Notes READONLY AS INSERT Note SELECT * FROM @notes;"""
    )
    return lambda: database.sql("SELECT * FROM Note ORDER BY id")


@pytest.mark.usefixtures("jobs")
@pytest.mark.parametrize("autocommit", [True, False])
def test_mars_ends_conversations_while_a_reader_is_open(connect, database, autocommit):
    connection = connect(MARS, autocommit=autocommit)
    bodies = []
    for dialog, body in connection.execute("SELECT conversation_handle, message_body FROM Jobs"):
        connection.execute("END CONVERSATION ?", dialog)
        bodies.append(body)
    connection.commit()
    assert sorted(bodies) == [b"a", b"b", b"c"]
    assert database.value("SELECT COUNT(*) FROM Jobs") == 0


def test_mars_interleaves_large_results(connect):
    connection = connect(MARS, autocommit=True)
    first = connection.execute(LARGE)
    read = first.fetchmany(500)
    assert connection.execute("SELECT 42").fetchval() == 42
    with closing(connection.execute(LARGE)) as abandoned:
        assert abandoned.fetchval() == 0
    assert [row.n for row in read + first.fetchall()] == list(range(1000))


@pytest.mark.parametrize(("end", "kept"), [("commit", 1), ("rollback", 0)])
def test_mars_shares_the_transaction(connect, notes, end, kept):
    connection = connect(MARS)
    reader = connection.execute(LARGE)
    assert reader.fetchval() == 0
    connection.execute("INSERT Note (id) VALUES (1)")
    assert connection.execute("SELECT COUNT(*) FROM Note").fetchval() == 1
    assert len(reader.fetchall()) == 999
    getattr(connection, end)()
    assert len(notes()) == kept


def test_reuse_after_a_timeout(connect):
    connection = connect(autocommit=True)
    connection.timeout = 1
    connection.execute("CREATE TABLE #Mine (n int); INSERT #Mine VALUES (7)")
    with pytest.raises(pyodbc.OperationalError, match="HYT00"):
        connection.execute("WAITFOR DELAY '0:01'")
    assert connection.execute("SELECT n FROM #Mine").fetchval() == 7


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT Note VALUES (?, ?, ?, ?)",
        "UPDATE Note SET text = ?, seen = ?, amount = ? WHERE id = ?",
        """MERGE Note USING (SELECT 1 AS one) AS source ON 1 = 0
            WHEN NOT MATCHED THEN INSERT VALUES (?, ?, ?, ?);""",
        """MERGE Note USING (VALUES (?, ?, ?, ?)) AS new (text, seen, amount, id) ON Note.id = new.id
            WHEN NOT MATCHED THEN INSERT VALUES (new.text, new.seen, new.amount, new.id);""",
        "EXEC AddNote ?, ?, ?, ?",
        "{CALL AddNote (?, ?, ?, ?)}",
    ],
    ids=["insert", "update", "merge", "merge_from_values", "exec", "call"],
)
def test_fast_executemany_loses_nothing(connect, database, notes, statement):
    if statement.startswith("UPDATE"):
        database.sql("INSERT Note (id, text) VALUES (1, 'old'), (2, 'old'), (3, 'old')")
    cursor = connect().cursor()
    cursor.fast_executemany = True
    cursor.executemany(statement, NOTES)
    cursor.commit()
    assert notes() == NOTES


def test_table_valued_parameter(connect, notes):
    connect().execute("{CALL AddNotes (?)}", [NOTES]).commit()
    assert notes() == NOTES


@pytest.fixture
def catalog(connect, database):
    database.sql(
        """CREATE TABLE Shelf (id int IDENTITY CONSTRAINT ShelfKey PRIMARY KEY, version rowversion);
        CREATE TABLE Crate (
            shelf int NOT NULL CONSTRAINT StandsOn REFERENCES Shelf ON DELETE CASCADE,
            label nvarchar(20) NULL,
            price decimal(6, 2) NOT NULL DEFAULT 5);
        CREATE UNIQUE INDEX ByLabel ON Crate (label, price DESC);
        GO
        CREATE VIEW Labels AS SELECT label FROM Crate;
        GO
        CREATE PROCEDURE Weigh @label nvarchar(20), @weight int OUTPUT AS SET @weight = 1;"""
    )
    cursor = connect(autocommit=True).cursor()

    def ask(function, columns, *arguments, **options):
        rows = getattr(cursor, function)(*arguments, **options).fetchall()
        return [tuple(getattr(row, column) for column in columns.split()) for row in rows]

    return ask


def test_tables_and_columns(catalog):
    tables = catalog("tables", "table_name table_type", schema="dbo")
    assert tables == [("Crate", "TABLE"), ("Shelf", "TABLE"), ("Labels", "VIEW")]
    assert catalog("tables", "table_name", table="Sh%", tableType="TABLE") == [("Shelf",)]
    assert catalog("columns", "column_name data_type type_name column_size decimal_digits nullable", table="Crate") == [
        ("shelf", pyodbc.SQL_INTEGER, "int", 10, 0, 0),
        ("label", pyodbc.SQL_WVARCHAR, "nvarchar", 20, None, 1),
        ("price", pyodbc.SQL_DECIMAL, "decimal", 6, 2, 0),
    ]
    assert catalog("columns", "type_name", table="Shelf", column="id") == [("int identity",)]


def test_keys_and_indexes(catalog):
    assert catalog("primaryKeys", "column_name key_seq pk_name", table="Shelf") == [("id", 1, "ShelfKey")]
    for side in ({"table": "Shelf"}, {"foreignTable": "Crate"}):
        keys = catalog("foreignKeys", "fk_name pkcolumn_name fkcolumn_name delete_rule", **side)
        assert keys == [("StandsOn", "id", "shelf", 0)]
    assert catalog("statistics", "index_name non_unique column_name asc_or_desc", table="Crate") == [
        (None, None, None, None),
        ("ByLabel", 0, "label", "A"),
        ("ByLabel", 0, "price", "D"),
    ]
    assert catalog("rowVerColumns", "column_name", table="Shelf") == [("version",)]


def test_procedures_and_types(catalog):
    assert catalog("procedures", "procedure_name", schema="dbo") == [("Weigh;1",)]
    assert catalog("procedureColumns", "column_name column_type type_name", procedure="Weigh") == [
        ("@RETURN_VALUE", 5, "int"),
        ("@label", 1, "nvarchar"),
        ("@weight", 2, "int"),
    ]
    assert catalog("getTypeInfo", "type_name column_size", pyodbc.SQL_WVARCHAR)[0] == ("nvarchar", 4000)


def test_bulk_copy_of_mssql_python(database, notes):
    with closing(mssql_python.connect(database.settings, autocommit=True)) as connection:
        assert connection.cursor().bulkcopy("Note", NOTES, batch_size=2)["rows_copied"] == 3
    assert notes() == NOTES
