import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

ENVIRONMENT = """
from alembic import context
context.configure(**context.config.attributes)
with context.begin_transaction():
    context.run_migrations()
"""


def first_model():
    model = sa.MetaData()
    sa.Table(
        "crate",
        model,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("label", sa.Unicode(20)),
        sa.Column("weight", sa.Numeric(6, 2)),
        sa.Column("obsolete", sa.Integer),
        sa.Index("by_weight", "weight"),
    )
    return model


def second_model():
    model = sa.MetaData()
    sa.Table("shelf", model, sa.Column("id", sa.Integer, primary_key=True))
    sa.Table(
        "crate",
        model,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("label", sa.Unicode(50), comment="On the lid"),
        sa.Column("weight", sa.Numeric(6, 2)),
        sa.Column("count", sa.Integer, nullable=False, server_default="1"),
        sa.Column("shelf_id", sa.ForeignKey("shelf.id", name="stands_on")),
        sa.Index("by_shelf", "shelf_id"),
    )
    return model


def differences(engine, model):
    with engine.connect() as connection:
        found = compare_metadata(MigrationContext.configure(connection, opts={"compare_server_default": True}), model)
    # The changes to one column come as a list.
    return sorted(change[0] for entry in found for change in (entry if isinstance(entry, list) else [entry]))


def test_autogenerate_upgrade_and_downgrade(engine, database, tmp_path):
    first_model().create_all(engine)
    database.sql("INSERT crate (label, weight) VALUES (N'Чай', 2.5)")
    assert differences(engine, first_model()) == []
    assert differences(engine, second_model()) == [
        *("add_column", "add_column", "add_fk", "add_index", "add_table"),
        *("modify_comment", "modify_type", "remove_column", "remove_index"),
    ]

    config = Config(tmp_path / "alembic.ini")
    command.init(config, str(tmp_path / "migrations"))
    (tmp_path / "migrations/env.py").write_text(ENVIRONMENT)

    def alembic(action, *arguments, **options):
        with engine.begin() as connection:
            config.attributes.update(connection=connection, target_metadata=second_model())
            return action(config, *arguments, **options)

    revision = alembic(command.revision, autogenerate=True).revision
    alembic(command.upgrade, "head")
    assert differences(engine, second_model()) == []
    assert database.value("SELECT version_num FROM alembic_version") == revision
    assert database.sql("SELECT label, weight, [count], shelf_id FROM crate") == [("Чай", 2.5, 1, None)]

    # Alembic leaves it to its user to drop a column's default before the column.
    default = database.value("SELECT name FROM sys.default_constraints")
    database.sql(f"ALTER TABLE crate DROP CONSTRAINT [{default}]")
    alembic(command.downgrade, "base")
    assert differences(engine, first_model()) == []
