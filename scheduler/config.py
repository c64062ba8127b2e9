from django.apps import AppConfig
from django.db.models.signals import post_migrate
from django.utils.translation import gettext_lazy as _


class SchedulerConfig(AppConfig):
    name = "scheduler"
    verbose_name = _("Batchyard")

    def ready(self) -> None:
        import scheduler.tasks  # noqa: F401  Actions queue tasks by name.
        from scheduler.apps.installing import install_script_app

        post_migrate.connect(install_script_app, sender=self)
