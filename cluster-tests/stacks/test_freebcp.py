import os
import subprocess
from datetime import datetime
from decimal import Decimal

import pytest

from node import HOST, PASSWORD, PATIENCE_SECONDS

COLUMNS = "id int IDENTITY PRIMARY KEY, name nvarchar(20) NULL, price decimal(6, 2) NULL, seen datetime NULL"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "rows"


@pytest.fixture
def freebcp(database, file):
    database.sql(
        f"""CREATE TABLE Source ({COLUMNS}); CREATE TABLE Copy ({COLUMNS});
        SET IDENTITY_INSERT Source ON;
        INSERT Source (id, name, price, seen)
            VALUES (5, N'чай', 1.25, '2024-02-29T01:02:03.457'), (9, NULL, NULL, NULL);
        SET IDENTITY_INSERT Source OFF;"""
    )

    def run(what, direction, *flags):
        login = ["-S", f"{HOST}:{database.port}", "-U", "sa", "-P", PASSWORD, "-D", database.name]
        done = subprocess.run(
            ["freebcp", what, direction, file, *login, *flags],
            env=os.environ | {"LC_ALL": "C.UTF-8", "TDSVER": "7.4"},
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(("flags", "ids"), [([], (1, 2)), (["-E"], (5, 9))], ids=["new_ids", "kept_ids"])
def test_out_and_in(freebcp, database, flags, ids):
    assert "2 rows copied" in freebcp("Source", "out", "-c")
    assert "2 rows copied" in freebcp("Copy", "in", "-c", *flags)
    assert database.sql("SELECT * FROM Copy ORDER BY id") == [
        (ids[0], "чай", Decimal("1.25"), datetime(2024, 2, 29, 1, 2, 3, 457000)),
        (ids[1], None, None, None),
    ]


def test_native_format(freebcp, database):
    """In this format freebcp 1.3 misreads its own file if that holds an nvarchar, or a NULL of a fixed size."""
    database.sql(
        """CREATE TABLE Plain (id int NOT NULL, name varchar(20), price decimal(6, 2), seen datetime);
        INSERT Plain VALUES (5, 'tea', 1.25, '2024-02-29T01:02:03.457');"""
    )
    freebcp("Plain", "out", "-n")
    freebcp("Plain", "in", "-n")
    assert database.sql("SELECT * FROM Plain") == 2 * [
        (5, "tea", Decimal("1.25"), datetime(2024, 2, 29, 1, 2, 3, 457000))
    ]


def test_queryout(freebcp, file):
    freebcp("SELECT id, name, price FROM Source ORDER BY id", "queryout", "-c", "-t", ",")
    assert file.read_text(encoding="utf-8") == "5,чай,1.25\n9,,\n"


def test_batches(freebcp, database, file):
    file.write_text("".join(f"{number}\tn{number}\t0.50\t\n" for number in range(1, 2501)))
    assert "2500 rows copied" in freebcp("Copy", "in", "-c", "-E", "-b", "1000")
    totals = "SELECT COUNT(*), SUM(price), COUNT(seen) FROM Copy WHERE name = CONCAT('n', id)"
    assert database.sql(totals) == [(2500, 1250, 0)]
