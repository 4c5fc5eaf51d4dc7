from datetime import UTC, datetime
from io import StringIO

import django
import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction
from django.db.models import Count, F
from django.db.models.functions import TruncMonth

from node import HOST, PASSWORD

settings.configure(
    DATABASES={"default": {"ENGINE": "mssql", "HOST": HOST, "USER": "sa", "PASSWORD": PASSWORD}},
    INSTALLED_APPS=[f"django.contrib.{app}" for app in ("admin", "auth", "contenttypes", "sessions")],
    SECRET_KEY=PASSWORD,
    TIME_ZONE="UTC",
)
django.setup()

# Models can be imported only after the setup.
from django.contrib.auth.models import Group, Permission, User  # noqa: E402
from django.contrib.sessions.backends.db import SessionStore  # noqa: E402


def manage(*arguments, **options):
    printed = StringIO()
    call_command(*arguments, stdout=printed, **options)
    return printed.getvalue()


@pytest.fixture(autouse=True)
def migrated(database):
    options = {"extra_params": "TrustServerCertificate=yes", "connection_retries": 0}
    connection.settings_dict.update(NAME=database.name, PORT=database.port, OPTIONS=options)
    try:
        manage("migrate")
        yield
    finally:
        connection.close()


def test_migrate_and_back(database):
    assert "No migrations to apply" in manage("migrate")
    assert database.value("SELECT COUNT(*) FROM auth_permission") == 24
    assert database.value("SELECT COL_LENGTH('auth_user', 'username')") == 300
    for app in ("sessions", "contenttypes"):
        manage("migrate", app, "zero")
    assert database.sql("SELECT name FROM sys.tables") == [("django_migrations",)]


def test_orm():
    joined = datetime(2024, 2, 29, 1, 2, 3, 456789, UTC)
    ann = User.objects.create_user("ann", first_name="Анна", date_joined=joined)
    User.objects.bulk_create(User(username=f"user{number:02}") for number in range(30))
    editors = Group.objects.create(name="editors")
    editors.permissions.add(Permission.objects.get(codename="change_user"))
    ann.groups.add(editors)

    with transaction.atomic():
        found = User.objects.select_for_update().get(first_name__startswith="Ан")
        with pytest.raises(IntegrityError), transaction.atomic():
            User.objects.create(username="ann")
        assert User.objects.filter(username__contains="user").update(last_name=F("username")) == 30
    assert found.date_joined == joined
    assert found.get_all_permissions() == {"auth.change_user"}
    assert list(User.objects.order_by("username").values_list("last_name", flat=True)[11:13]) == ["user10", "user11"]
    assert Group.objects.annotate(size=Count("user")).get().size == 1
    month = User.objects.annotate(month=TruncMonth("date_joined")).get(date_joined__year=2024).month
    assert month == datetime(2024, 2, 1, tzinfo=UTC)
    assert ann.delete() == (2, {"auth.User": 1, "auth.User_groups": 1})

    visit = SessionStore()
    visit["basket"] = ["чай"]
    visit.save()
    assert SessionStore(visit.session_key)["basket"] == ["чай"]


def test_inspectdb_and_flush():
    models = manage("inspectdb", "auth_permission")
    assert "content_type = models.ForeignKey('DjangoContentType', models.DO_NOTHING)" in models
    assert "codename = models.CharField(max_length=100" in models
    assert "unique_together = (('content_type', 'codename'),)" in models

    User.objects.create(username="ann").groups.create(name="editors")
    manage("flush", interactive=False)
    assert (User.objects.count(), Group.objects.count()) == (0, 0)
    assert User.objects.create(username="bo").id == 1
