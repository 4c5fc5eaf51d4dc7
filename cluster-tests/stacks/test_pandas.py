import pandas as pd
import pytest
import sqlalchemy as sa
from sqlalchemy.dialects.mssql import DATETIME2

FRAME = pd.DataFrame(
    {
        "id": range(300),
        "name": ["Łódź", "東京", None] * 100,
        "ratio": [0.5, None, -1e10] * 100,
        "open": [True, False, True] * 100,
        "seen": pd.to_datetime(["2024-02-29 01:02:03.456789", None, "1999-12-31 23:59:59.000001"] * 100),
    }
)


def round_trip(engine, **options):
    options |= {"index": False, "dtype": {"name": sa.Unicode(20), "seen": DATETIME2}}
    FRAME[:10].to_sql("place", engine, **options)
    FRAME[:200].to_sql("place", engine, if_exists="replace", **options)
    FRAME[200:].to_sql("place", engine, if_exists="append", **options)
    table = pd.read_sql_table("place", engine).sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(table, FRAME, check_dtype=False, check_exact=True)
    query = sa.text("SELECT id FROM place WHERE name = :name ORDER BY id").bindparams(name="東京")
    assert pd.read_sql(query, engine)["id"].tolist() == list(range(1, 300, 3))


def test_round_trip(engine):
    round_trip(engine)


@pytest.mark.parametrize("use_setinputsizes", [True, False])
def test_fast_executemany(make_engine, use_setinputsizes):
    round_trip(make_engine("pyodbc", fast_executemany=True, use_setinputsizes=use_setinputsizes))


def test_many_rows_in_a_statement(make_engine):
    round_trip(make_engine("pyodbc"), method="multi", chunksize=150)
