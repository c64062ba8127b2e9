"""Django's admin, for accounts, apps, hosts, everyone's batches and the site's settings."""

from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from portal.admin import admission, apps, batches, groups, hosts, settings, submitters

__all__ = ["admission", "apps", "batches", "groups", "hosts", "settings", "submitters"]

admin.site.site_header = admin.site.site_title = _("Batchyard administration")
admin.site.index_title = _("Overview")
