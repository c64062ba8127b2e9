from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core import checks

from portal.management.base import SiteCommand
from portal.serving import listening, local_host, web, workers
from portal.serving.supervisor import Service, Supervisor


class Command(SiteCommand):
    help = "Run the web server, the Celery workers and beat, until Ctrl-C or SIGTERM."
    # They import every view once, before the fork, for all the children.
    requires_system_checks = [checks.Tags.urls]

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.add_bind_argument(parser)
        parser.add_argument(
            "--local-host", action="store_true", help="also run jobs here, with no sandbox"
        )

    def add_bind_argument(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--bind",
            type=listening.address,
            default="127.0.0.1:8000",
            metavar="HOST:PORT",
            help="where to listen; port 0 takes a free one (default: %(default)s)",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        with listening.listen(*options["bind"]) as listener:
            url = listening.url_of(listener)
            services = [web.service(listener), *workers.services()]
            if options["local_host"]:
                services.append(local_host.service(url))
                self.stderr.write(local_host.WARNING, self.style.WARNING)
            with Supervisor() as supervisor:
                self.say(f"Batchyard is serving at {url}/ (Ctrl-C stops it)")
                self.say(f"Data folder: {settings.DATA_DIR}")
                supervisor.run([*services, *self.errands(url)])
        self.say("Stopped.")

    def errands(self, url: str) -> list[Service]:
        """Do what must come before the first answer, and return what else is to run."""
        return []
