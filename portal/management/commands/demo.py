from argparse import ArgumentParser
from functools import partial

from portal.management import demonstration
from portal.management.commands import serve
from portal.serving.supervisor import Service


class Command(serve.Command):
    help = "Serve with a local host, an admin and the example apps, and run an example batch."

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.add_bind_argument(parser)
        parser.set_defaults(local_host=True)

    def errands(self, url: str) -> list[Service]:
        admin, password = demonstration.admin()
        demonstration.install_apps()
        forgotten = f"(not the demo's; to reset it: batchyard-server changepassword {admin})"
        self.say(f"\nSign in at {url}/\n  Username: {admin}\n  Password: {password or forgotten}\n")
        self.say()
        run = partial(demonstration.run_batch, url, admin, self.say)
        return [Service("demo-batch", run, restarts=False)]
