from django.apps import AppConfig
from django.db.models.signals import post_migrate
from django.utils.translation import gettext_lazy as _


class SchedulerConfig(AppConfig):
    name = "scheduler"
    verbose_name = _("Batchyard")

    def ready(self) -> None:
        import scheduler.allowances.groups  # It listens for new members.
        import scheduler.datasets.passing_on  # It listens for groups that are deleted.
        import scheduler.tasks  # noqa: F401  Actions queue tasks by name.
        from scheduler.apps.installing import install_script_app
        from scheduler.apps.labels import catch_up

        post_migrate.connect(install_script_app, sender=self)
        post_migrate.connect(catch_up, sender=self)
