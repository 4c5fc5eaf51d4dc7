from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID, uuid4

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects.mssql import DATETIME2
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, joinedload, mapped_column, relationship, selectinload


class Base(DeclarativeBase):
    pass


class Author(Base):
    __tablename__ = "author"
    __table_args__ = (sa.UniqueConstraint("name", name="one_name"), {"comment": "Who writes"})
    id: Mapped[int] = mapped_column(sa.Identity(start=10, increment=5), primary_key=True)
    name: Mapped[str] = mapped_column(sa.Unicode(40), comment="As on the cover")
    born: Mapped[date | None]
    books: Mapped[list["Book"]] = relationship(back_populates="author", cascade="all, delete-orphan")


class Book(Base):
    __tablename__ = "book"
    __table_args__ = (
        sa.PrimaryKeyConstraint("id", name="book_key"),
        sa.CheckConstraint("price >= 0", name="no_debt"),
        sa.Index("by_title", "title", "author_id", unique=True, mssql_include=["price"], mssql_where="price > 0"),
    )
    id: Mapped[int]
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("author.id", name="written_by", ondelete="CASCADE"))
    title: Mapped[str] = mapped_column(sa.Unicode(80))
    price: Mapped[Decimal] = mapped_column(sa.Numeric(8, 2), server_default=sa.text("5"))
    pair_price: Mapped[Decimal | None] = mapped_column(sa.Numeric(10, 2), sa.Computed("price * 2", persisted=True))
    author: Mapped[Author] = relationship(back_populates="books")


class Sample(Base):
    __tablename__ = "sample"
    id: Mapped[UUID] = mapped_column(primary_key=True)
    flag: Mapped[bool]
    big: Mapped[int] = mapped_column(sa.BigInteger)
    ratio: Mapped[float]
    text: Mapped[str] = mapped_column(sa.UnicodeText)
    blob: Mapped[bytes]
    moment: Mapped[datetime] = mapped_column(DATETIME2)
    zoned: Mapped[datetime] = mapped_column(sa.DateTime(timezone=True))
    document: Mapped[dict] = mapped_column(sa.JSON)


@pytest.fixture
def session(engine):
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        yield session


def pick(found, *keys):
    return tuple(found[key] for key in keys)


def test_create_and_drop(engine, database):
    tables = "SELECT name FROM sys.tables ORDER BY name"
    Base.metadata.create_all(engine)
    Base.metadata.create_all(engine)
    assert database.sql(tables) == [("author",), ("book",), ("sample",)]
    Base.metadata.drop_all(engine)
    assert database.sql(tables) == []


def test_reflect_columns(engine):
    Base.metadata.create_all(engine)
    tables = sa.MetaData()
    tables.reflect(engine)
    author, book = pick(tables.tables, "author", "book")
    assert [(column.name, str(column.type).split(" COLLATE")[0], column.nullable) for column in author.c] == [
        ("id", "INTEGER", False),
        ("name", "NVARCHAR(40)", False),
        ("born", "DATE", True),
    ]
    assert (author.c.id.identity.start, author.c.id.identity.increment) == (10, 5)
    assert (author.comment, author.c.name.comment) == ("Who writes", "As on the cover")
    assert isinstance(book.c.price.type, sa.Numeric)
    assert (book.c.price.type.precision, book.c.price.type.scale) == (8, 2)
    assert book.c.price.server_default.arg.text.strip("()") == "5"
    assert book.c.pair_price.computed.persisted
    assert "price" in book.c.pair_price.computed.sqltext.text


def test_reflect_keys_and_indexes(engine):
    Base.metadata.create_all(engine)
    inspector = sa.inspect(engine)
    assert pick(inspector.get_pk_constraint("book"), "name", "constrained_columns") == ("book_key", ["id"])
    [key] = inspector.get_foreign_keys("book")
    assert pick(key, "name", "constrained_columns", "options") == ("written_by", ["author_id"], {"ondelete": "CASCADE"})
    assert pick(key, "referred_table", "referred_columns") == ("author", ["id"])
    [index] = inspector.get_indexes("book")
    assert pick(index, "name", "column_names", "unique") == ("by_title", ["title", "author_id"], True)
    assert index["dialect_options"]["mssql_include"] == ["price"]
    assert "price" in index["dialect_options"]["mssql_where"]


def test_reflect_schemas_views_and_sequences(engine, database):
    view = "CREATE VIEW sales.answer AS SELECT 42 AS n"
    database.sql(f"CREATE SCHEMA sales\nGO\n{view}\nGO\nCREATE SEQUENCE sales.ticket")
    inspector = sa.inspect(engine)
    assert {"dbo", "sales"} <= set(inspector.get_schema_names())
    assert inspector.get_view_names("sales") == ["answer"]
    assert inspector.get_view_definition("answer", "sales").strip() == view
    assert [column["name"] for column in inspector.get_columns("answer", "sales")] == ["n"]
    assert inspector.get_sequence_names("sales") == ["ticket"]


def test_reflect_a_temporary_table(make_engine):
    with make_engine("pyodbc").connect() as connection:
        connection.exec_driver_sql("CREATE TABLE #draft (line int NOT NULL)")
        inspector = sa.inspect(connection)
        assert (inspector.has_table("#draft"), inspector.has_table("#other")) == (True, False)
        assert [pick(column, "name", "nullable") for column in inspector.get_columns("#draft")] == [("line", False)]


def test_relationships(session, database):
    session.add(Author(name="Чехов", books=[Book(title="Чайка"), Book(title="Степь", price=Decimal("7.25"))]))
    session.add(Author(id=3, name="Sōseki", born=date(1867, 2, 9), books=[Book(title="こころ")]))
    session.commit()
    for loader in (joinedload, selectinload):
        session.expunge_all()
        query = sa.select(Author).options(loader(Author.books)).order_by(Author.id.desc()).limit(1)
        author = session.scalars(query).unique().one()
        assert {book.title: book.pair_price for book in author.books} == {"Чайка": 10, "Степь": Decimal("14.50")}
    session.delete(author)
    session.get(Author, 3).books[0].price += 1
    session.commit()
    assert database.sql("SELECT author_id, title, price FROM book") == [(3, "こころ", 6)]


def test_a_savepoint_survives_a_violated_constraint(session, database):
    session.add(Author(name="Ann"))
    with pytest.raises(sa.exc.IntegrityError), session.begin_nested():
        session.add(Author(name="Ann"))
    session.add(Author(name="Bo"))
    session.commit()
    assert database.sql("SELECT name FROM author ORDER BY id") == [("Ann",), ("Bo",)]


def test_types(session):
    values = {
        "id": uuid4(),
        "flag": True,
        "big": 2**62,
        "ratio": 0.125,
        "text": "語" * 5000,
        "blob": bytes(range(256)) * 40,
        "moment": datetime(2024, 2, 29, 1, 2, 3, 456789),
        "zoned": datetime(2024, 2, 29, 1, 2, 3, tzinfo=UTC),
        "document": {"size": 3},
    }
    session.add(Sample(**values))
    session.commit()
    query = sa.select(Sample.__table__).where(Sample.document["size"].as_integer() == 3)
    assert session.execute(query).one()._asdict() == values


def test_insertmanyvalues_and_paging(session):
    rows = [{"name": f"n{number:04}"} for number in range(1200)]
    added = session.execute(sa.insert(Author).returning(Author.id, Author.name, sort_by_parameter_order=True), rows)
    assert added.all() == [(10 + 5 * number, row["name"]) for number, row in enumerate(rows)]
    names = sa.select(Author.name).order_by(Author.name.desc())
    assert session.scalars(names.limit(2)).all() == ["n1199", "n1198"]
    assert session.scalars(names.offset(100).limit(2)).all() == ["n1099", "n1098"]
    assert session.scalars(names.offset(1198)).all() == ["n0001", "n0000"]
    assert session.execute(sa.delete(Author).where(Author.name.like("n00%"))).rowcount == 100


def test_isolation_level(engine):
    with engine.connect().execution_options(isolation_level="SERIALIZABLE") as connection:
        assert connection.get_isolation_level() == "SERIALIZABLE"
        assert connection.default_isolation_level == "READ COMMITTED"
