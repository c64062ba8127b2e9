from importlib import import_module

from django.contrib.admin.apps import SimpleAdminConfig

MODULES = [
    *("admission", "apps", "batches", "changes", "groups", "hosts", "invitations"),
    *("news", "quota_requests", "settings", "submitters"),
]


class AdminConfig(SimpleAdminConfig):
    """Without autodiscovery, which would bring in the models of every library."""

    default_site = "portal.admin.site.AdminSite"

    def ready(self) -> None:
        super().ready()
        for module in MODULES:
            import_module(f"portal.admin.{module}")
