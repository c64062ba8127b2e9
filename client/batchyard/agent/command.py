"""The ``batchyard agent`` and ``batchyard drain`` commands."""

import json
import logging
import sys
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from batchyard.agent import flags, gpus
from batchyard.agent.errors import Fatal
from batchyard.agent.owner.hours import Hours
from batchyard.agent.peers.addresses import Address
from batchyard.units import parse_size

log = logging.getLogger("batchyard.agent")

_FOLDER = click.Path(file_okay=False, path_type=Path)


def _require_posix() -> None:
    """The commands import what needs it late, since the command line must load on Windows too."""
    if sys.platform == "win32":
        raise click.ClickException("The agent runs on Linux and macOS. On Windows, use WSL.")


@click.group(invoke_without_command=True, subcommand_metavar="[drain]")
@flags.option(
    "--url",
    read=flags.url,
    metavar="URL",
    envvar="BATCHYARD_URL",
    show_envvar=True,
    help="The portal's address.",
)
@flags.option(
    "--token",
    read=flags.token,
    metavar="TOKEN",
    envvar="BATCHYARD_ENROLMENT_TOKEN",
    show_envvar=True,
    help="An enrolment token. Needed only the first time.",
)
@click.option("--name", help="The host's name in the portal.  [default: its host name]")
@click.option(
    "--work-dir",
    type=_FOLDER,
    help="Where to keep the credential, cached inputs and jobs.  [default: a per-user folder]",
)
@flags.option(
    "--cache-size",
    read=parse_size,
    metavar="SIZE",
    default=flags.CACHE_SIZE,
    show_default=True,
    help="How much disk cached inputs and datasets may take.",
)
@flags.option(
    "--dataset",
    "datasets",
    read=flags.dataset,
    metavar="NAME=FOLDER",
    multiple=True,
    help="A folder here that is a copy of this dataset, and spares its download.",
)
@flags.option(
    "--peer",
    read=Address.parse,
    metavar="ADDRESS[:PORT]",
    help="Trade big inputs with this site's other hosts, at this address or interface.",
)
@click.option(
    "--slots",
    type=click.IntRange(1, 4096),
    metavar="N",
    help="How many CPUs to offer.  [default: all]",
)
@flags.option(
    "--memory", read=flags.room, metavar="SIZE", help="How much memory to offer.  [default: all]"
)
@flags.option(
    "--disk",
    read=flags.room,
    metavar="SIZE",
    help="How much disk to offer.  [default: 90% of what is free in the work folder]",
)
@flags.option(
    "--gpus",
    read=gpus.parse_choice,
    metavar="N|LIST",
    help="How many GPUs to offer, or which, like 0,2.  [default: all that are visible]",
)
@flags.option(
    "--attribute",
    "attributes",
    read=flags.attribute,
    metavar="K=V",
    multiple=True,
    help="A fact to publish about this host. true, false and numbers are typed.",
)
@flags.option(
    "--probe",
    "probes",
    read=flags.probe,
    metavar="PATH",
    multiple=True,
    help="A script, or a folder of them, that prints facts like has_cvmfs = true.",
)
@flags.option(
    "--probe-every",
    read=flags.duration,
    metavar="TIME",
    default="10m",
    show_default=True,
    help="How often to run the probes.",
)
@flags.option(
    "--app",
    "apps",
    read=flags.app,
    metavar="NAME",
    multiple=True,
    help="An app to run, and no others. Repeatable.  [default: all]",
)
@click.option(
    "--allow-scripts",
    is_flag=True,
    help="Also run submitters' own commands, in a sandbox where one works.",
)
@click.option("--allow-network", is_flag=True, help="Take jobs that ask for the network.")
@click.option(
    "--environments/--no-environments",
    default=None,
    envvar="BATCHYARD_ENVIRONMENTS",
    show_envvar=True,
    help="Install the packages that jobs name, which runs their code with the network. "
    "The default is to do so only if jobs may have the network.",
)
@click.option("--no-sandbox", is_flag=True, help="Run submitters' own commands with your rights.")
@click.option(
    "--sandbox-path",
    "sandbox_paths",
    type=click.Path(exists=True, path_type=Path),
    metavar="DIR",
    multiple=True,
    help="A folder that sandboxed jobs may read, such as /cvmfs.",
)
@click.option("--no-kvm", is_flag=True, help="Run virtual machines without KVM.")
@click.option(
    "--cpu-percent",
    type=click.IntRange(1, 100),
    metavar="N",
    default=100,
    help="Let jobs run only this part of the time.",
)
@flags.option(
    "--hours",
    read=Hours,
    metavar="HOURS",
    help="When to work, in local time, like 18:00-08:00 or 'mon-fri 18-8, sat-sun'.",
)
@flags.option(
    "--only-when-idle",
    read=flags.duration,
    metavar="[TIME]",
    is_flag=False,
    flag_value="5m",
    help="Suspend jobs on battery, and until nobody has used this computer for TIME, or 5m.",
)
@flags.option(
    "--wall-time",
    read=flags.duration,
    metavar="TIME",
    help="Exit within this time, and take only jobs that fit in it or can resume.",
)
@flags.option(
    "--exit-when-idle",
    read=flags.duration,
    metavar="TIME",
    help="Exit after this long with no job.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the host's id and pool as JSON.")
@click.pass_context
def agent(context: click.Context, /, **choices: Any) -> None:
    """Run a portal's jobs on this computer, until stopped."""
    if context.invoked_subcommand:
        # Or `agent --work-dir DIR drain` would drain every agent.
        if ParameterSource.COMMANDLINE in map(context.get_parameter_source, choices):
            raise click.UsageError("Put the options after drain.")
        return
    if not choices["url"]:
        raise click.UsageError("Missing option '--url'. Give it, or set BATCHYARD_URL.")
    _require_posix()
    from batchyard.agent.startup import Choices, serve

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log.setLevel(logging.INFO)
    try:
        serve(Choices(**choices))
    except (Fatal, OSError) as error:
        raise click.ClickException(str(error)) from None


@agent.command()
@click.option(
    "--work-dir", type=_FOLDER, help="The agent's work folder.  [default: all of your agents]"
)
@click.option("--wait", is_flag=True, help="Return only once the agents have exited.")
@click.option("--json", "as_json", is_flag=True, help="Print the agents as JSON.")
def drain(work_dir: Path | None, wait: bool, as_json: bool) -> None:
    """Have this computer's agents finish their jobs and exit."""
    _require_posix()
    from batchyard.agent.owner.drain import tell, wait_for

    if not (told := tell(work_dir)):
        raise click.ClickException(
            f"No agent of yours is running {f'in {work_dir} ' if work_dir else ''}on this "
            "computer. To drain a service, run this as its user, or as root with --work-dir."
        )
    if as_json:
        agents = [{"work_dir": str(folder), "pid": process.pid} for folder, process in told.items()]
        click.echo(json.dumps({"agents": agents}))
    else:
        for folder, process in told.items():
            click.echo(f"The agent in {folder} (process {process.pid}) is finishing its jobs.")
    if wait:
        for process in told.values():
            wait_for(process)
