from django.apps import AppConfig
from django.core.signals import request_finished
from django.utils.translation import gettext_lazy as _


class PortalConfig(AppConfig):
    name = "portal"
    verbose_name = _("Translations")

    def ready(self) -> None:
        from portal import logs
        from portal.translating import catalogues, middleware, reader
        from scheduler.http.bearer import identified

        logs.take_over_stderr()
        catalogues.install()
        identified.connect(middleware.follow_token)
        request_finished.connect(reader.deactivate)
