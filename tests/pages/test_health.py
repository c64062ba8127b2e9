from django.db import OperationalError
from django.db.migrations.recorder import MigrationRecorder


def test_migrated_site_is_healthy(client, site):
    assert client.get("/healthz").status_code == 200


def test_site_that_lacks_a_migration_is_not_healthy(client, site):
    MigrationRecorder.Migration.objects.filter(app="scheduler").delete()

    assert client.get("/healthz").status_code == 503


def test_site_whose_database_is_down_is_not_healthy(client, monkeypatch):
    def down(self):
        raise OperationalError

    monkeypatch.setattr(MigrationRecorder, "applied_migrations", down)

    assert client.get("/healthz").status_code == 503
