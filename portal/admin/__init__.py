"""Django's admin, for accounts, apps, hosts, everyone's batches and the site's settings."""

from django.apps import apps as _apps

if _apps.models_ready:  # Until INSTALLED_APPS names portal.admin.config.AdminConfig.
    from portal.admin import admission, apps, batches, groups, hosts, settings, submitters  # noqa
