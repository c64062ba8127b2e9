from typing import Any

from django.utils import timezone

from batchyard.units import format_size
from portal.management.base import SiteCommand
from scheduler.packages import daily


class Command(SiteCommand):
    help = "Run the daily packaging now, and return once the packages exist."

    def handle(self, *args: Any, **options: Any) -> None:
        packages = daily.run(timezone.now())
        for package in packages:
            self.say(
                f"Batch {package.batch_id}, package {package.number}: "
                f"{package.jobs:,} result(s), {format_size(package.size)}"
            )
        if not packages:
            self.say("There is nothing new to package.")
