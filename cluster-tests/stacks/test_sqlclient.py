"""System.Data.SqlClient, as it comes with PowerShell."""

import json
import subprocess
from pathlib import Path

import pytest

from node import PATIENCE_SECONDS

CRATES = "SELECT id, label, size FROM Crate ORDER BY id"


@pytest.fixture
def powershell(database):
    database.sql(
        """CREATE TABLE Crate (
            id int IDENTITY CONSTRAINT CrateKey PRIMARY KEY,
            label nvarchar(20) NULL DEFAULT N'none',
            size int NOT NULL CHECK (size > 0));"""
    )

    def run(script):
        command = ["pwsh", "-NoProfile", "-File", Path(__file__).with_name("sqlclient.ps1"), database.settings, script]
        return json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL, timeout=PATIENCE_SECONDS))

    return run


def bulk_copy(rows, options="Default", table="Crate", batch_size=0):
    """A script that gives the number of the copy's error, or 0."""
    return f"""
        $rows = Table "SELECT * FROM (VALUES {rows}) AS new (id, label, size)"
        $copy = [SqlBulkCopy]::new($connection, [SqlBulkCopyOptions]'{options}', $null)
        $copy.DestinationTableName = '{table}'
        $copy.BatchSize = {batch_size}
        ErrorOf {{ $copy.WriteToServer($rows) }}"""


@pytest.mark.parametrize(
    ("options", "error", "crates", "logged"),
    [
        ("Default", 0, [(1, "чай", 1), (2, "none", -1)], []),
        ("KeepIdentity, TableLock", 0, [(5, "чай", 1), (9, "none", -1)], []),
        ("KeepNulls", 0, [(1, "чай", 1), (2, None, -1)], []),
        ("FireTriggers", 0, [(1, "чай", 1), (2, "none", -1)], [(2,)]),
        ("CheckConstraints", 547, [], []),
    ],
)
def test_bulk_copy_options(powershell, database, options, error, crates, logged):
    database.sql(
        """CREATE TABLE Log (count int);
        GO
        CREATE TRIGGER Logs ON Crate AFTER INSERT AS INSERT Log SELECT COUNT(*) FROM inserted;"""
    )
    assert powershell(bulk_copy("(5, N'чай', 1), (9, NULL, -1)", options)) == [error]
    assert database.sql(CRATES) == crates
    assert database.sql("SELECT count FROM Log") == logged


def test_bulk_copy_keeps_the_batches_before_an_error(powershell, database):
    rows = "(1, N'a', 1), (2, N'b', 1), (3, N'c', 1), (1, N'd', 1)"
    assert powershell(bulk_copy(rows, "KeepIdentity", batch_size=2)) == [2627]
    assert database.sql(CRATES) == [(1, "a", 1), (2, "b", 1)]


def test_bulk_copy_into_a_temporary_table(powershell):
    script = f"""
        $null = Scalar 'CREATE TABLE #Stage (id int, label nvarchar(max), size bigint)'
        {bulk_copy("(5, N'чай', 1), (9, NULL, 2)", table="#Stage")}
        Scalar 'SELECT SUM(id * size) FROM #Stage'
        Scalar 'SELECT MAX(label) FROM #Stage'"""
    assert powershell(script) == [0, 23, "чай"]


@pytest.mark.usefixtures("jobs")
def test_mars_ends_a_conversation_while_its_reader_is_open(powershell, database):
    script = """
        $connection = Connect 'MultipleActiveResultSets=True'
        $transaction = $connection.BeginTransaction()
        foreach ($turn in 1..3) {
            $reader = (Command 'RECEIVE conversation_handle, message_body FROM Jobs' $transaction).ExecuteReader()
            while ($reader.Read()) {
                $null = Scalar "END CONVERSATION '$($reader[0])'" $transaction
                [Text.Encoding]::ASCII.GetString($reader[1])
            }
            $reader.Close()
        }
        $transaction.Commit()"""
    assert sorted(powershell(script)) == ["a", "b", "c"]
    assert database.value("SELECT COUNT(*) FROM Replies WHERE message_type_name LIKE '%/EndDialog'") == 3


def test_transaction_scope_spans_pooled_connections(powershell, database):
    script = """
        foreach ($label in 'lost', 'kept') {
            $scope = [Transactions.TransactionScope]::new()
            foreach ($size in 1, 2) {
                $connection = Connect
                Scalar "INSERT Crate VALUES ('$label', $size); SELECT COUNT(*) FROM Crate"
                $connection.Close()
            }
            if ($label -eq 'kept') { $scope.Complete() }
            $scope.Dispose()
        }"""
    assert powershell(script) == [1, 2, 1, 2]
    assert database.sql("SELECT label, size FROM Crate ORDER BY id") == [("kept", 1), ("kept", 2)]


def test_command_builder(powershell, database):
    database.sql("INSERT Crate VALUES (N'a', 1), (NULL, 2)")
    script = """
        $adapter = [SqlDataAdapter]::new('SELECT id, label, size AS volume FROM Crate ORDER BY id', $connection)
        $adapter.MissingSchemaAction = 'AddWithKey'
        $builder = [SqlCommandBuilder]::new($adapter)
        $table = [Data.DataTable]::new()
        $null = $adapter.Fill($table)
        $table.PrimaryKey.ColumnName
        $table.Columns | ForEach-Object { "$($_.ColumnName) $($_.AutoIncrement) $($_.AllowDBNull)" }
        $table.Rows[1]['volume'] = 20
        $table.Rows[0].Delete()
        $null = $table.Rows.Add(100, 'чай', 3)
        $adapter.Update($table)"""
    assert powershell(script) == ["id", "id True False", "label False True", "volume False False", 3]
    assert database.sql(CRATES) == [(2, None, 20), (3, "чай", 3)]


def test_derive_parameters(powershell, database):
    database.sql(
        """CREATE TYPE Sizes AS TABLE (size int);
        GO
        CREATE PROCEDURE Pack @label nvarchar(20), @note varchar(max), @sizes Sizes READONLY,
            @price decimal(6, 2) OUTPUT AS RETURN 0;"""
    )
    script = """
        $command = Command 'Pack'
        $command.CommandType = 'StoredProcedure'
        [SqlCommandBuilder]::DeriveParameters($command)
        $command.Parameters | ForEach-Object { "$_ $($_.SqlDbType) $($_.Direction) $($_.Size)" }
        $command.Parameters['@price'].Precision, $command.Parameters['@price'].Scale
        $command.Parameters['@sizes'].TypeName"""
    assert powershell(script) == [
        "@RETURN_VALUE Int ReturnValue 0",
        "@label NVarChar Input 20",
        "@note VarChar Input -1",
        "@sizes Structured Input 0",
        "@price Decimal InputOutput 0",
        *(6, 2, f"{database.name}.dbo.Sizes"),
    ]


def test_get_schema(powershell, database):
    database.sql(
        """CREATE TABLE Lid (crate int CONSTRAINT Covers REFERENCES Crate);
        CREATE TYPE Sizes AS TABLE (volume int);
        GO
        CREATE VIEW Labels AS SELECT label FROM Crate;
        GO
        CREATE PROCEDURE Pack @size int AS RETURN 0;"""
    )
    script = """
        $found = @{}
        foreach ($name in $connection.GetSchema().CollectionName) {
            try { $found[$name] = @($connection.GetSchema($name).Rows.ItemArray | ForEach-Object { "$_" }) }
            catch { $found[$name] = $_.Exception.GetBaseException().Message }
        }
        $found"""
    [found] = powershell(script)
    assert {name: error for name, error in found.items() if isinstance(error, str)} == {}
    expected = {
        "Databases": database.name,
        "Users": "dbo",
        "Tables": "Crate",
        "Columns": "size",
        "AllColumns": "size",
        "Views": "Labels",
        "ViewColumns": "label",
        "Procedures": "Pack",
        "ProcedureParameters": "@size",
        "ForeignKeys": "Covers",
        "Indexes": "CrateKey",
        "IndexColumns": "id",
        "StructuredTypeMembers": "volume",
        "DataTypes": "nvarchar",
    }
    assert {name: value for name, value in expected.items() if value not in found[name]} == {}


@pytest.mark.parametrize("mars", [False, True])
def test_reuse_after_a_timeout(powershell, mars):
    script = f"""
        $connection = Connect 'MultipleActiveResultSets={mars}'
        $transaction = $connection.BeginTransaction()
        $command = Command "INSERT Crate (size) VALUES (7); WAITFOR DELAY '0:01'; DELETE Crate" $transaction
        $command.CommandTimeout = 1
        ErrorOf {{ $command.ExecuteNonQuery() }}
        $transaction.Commit()
        Scalar 'SELECT size FROM Crate'"""
    assert powershell(script) == [-2, 7]
