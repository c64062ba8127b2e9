"""``batchyard submit``."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.decorators import FC

from batchyard.cli import printers
from batchyard.cli.report import Report, json_option
from batchyard.cli.waiting import wait_for
from batchyard.conditions import all_of
from batchyard.sdk import Client, progress
from batchyard.sdk.batch_file import is_for_htcondor
from batchyard.sdk.connection import Json
from batchyard.sdk.functions import with_function

_PATTERN_FLAGS = {
    "each": "--each",
    "files": "--file",
    "outputs": "--output",
    "resumable": "--resumable",
}


class TakesCommand(click.Command):
    """Passes what follows ``--`` as ``command``; click would mix it with the other arguments."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["command"] = args[split + 1 :]
        return rest


def _pair(typed: str) -> tuple[str, str]:
    name, equals, value = typed.partition("=")
    if not (name and equals):
        raise click.BadParameter(f"write {typed!r} as NAME=VALUE.")
    return name, value


def pairs(ctx: click.Context, option: click.Parameter, typed: tuple[str, ...]) -> Json | None:
    given: Json = {}
    for name, value in map(_pair, typed):
        if name in given:
            raise click.BadParameter(f"{name!r} is given twice. For many values, use --grid.")
        given[name] = value
    return given or None


def _grid(ctx: click.Context, option: click.Parameter, typed: tuple[str, ...]) -> Json | None:
    """``--grid ''`` is an empty grid, which drops that of a file or of an earlier batch."""
    grid: Json = {}
    for name, value in map(_pair, filter(None, typed)):
        grid.setdefault(name, []).append(value)
    return grid if typed else None


def _step_option(flag: str, help: str) -> Callable[[FC], FC]:
    """Given twice, it is the server's to refuse. click would keep the last, and say nothing."""
    return click.option(
        flag,
        multiple=True,
        callback=lambda _ctx, _option, typed: typed[0] if len(typed) == 1 else list(typed),
        metavar="BATCH",
        help=help,
    )


@click.command(cls=TakesCommand)
@click.argument("words", nargs=-1, metavar="[BATCH.TOML | PIPELINE.TOML | JOB.SUB] [-- COMMAND...]")
@click.option("--app", metavar="APP", help="An installed app, instead of a command.")
@click.option("--again", metavar="BATCH", help="Repeat a batch, changed by the other flags.")
@click.option("--without", multiple=True, metavar="NAME", help="With --again, a file to leave out.")
@click.option("--name", metavar="NAME", help="What to call the batch.")
@click.option(
    "--param", "params", multiple=True, callback=pairs, metavar="K=V", help="For every job."
)
@click.option(
    "--file", "files", multiple=True, metavar="PATH", help="A file, folder or glob for every job."
)
@click.option(
    "--output", "outputs", multiple=True, metavar="GLOB", help="What to bring back from each job."
)
@click.option(
    "--dataset", "datasets", multiple=True, metavar="NAME", help="Shown read-only to every job."
)
@click.option("--table", metavar="FILE", help="One job per row.")
@click.option("--encoding", metavar="NAME", help="The table's encoding, such as windows-1252.")
@click.option(
    "--each", multiple=True, metavar="GLOB", help="One job per match, or per entry of an archive."
)
@click.option(
    "--per", type=click.Choice(["file", "folder"]), help="What makes a job in a folder or archive."
)
@click.option("--no-unpack", is_flag=True, help="Give the job the archive itself.")
@click.option("--array", metavar="1-1000", help="One job per number.")
@click.option(
    "--grid", multiple=True, callback=_grid, metavar="K=V", help="One job per combination."
)
@_step_option("--after", "Start when that batch has succeeded.")
@_step_option("--from", "One job per job of that batch, with its outputs.")
@_step_option("--gather", "One job with all the outputs of that batch.")
@click.option("--cpus", type=int, metavar="N", help="Processors per job.")
@click.option("--memory", metavar="2GB", help="Memory per job.")
@click.option("--disk", metavar="20GB", help="Disk space per job.")
@click.option("--gpus", type=int, metavar="N", help="GPUs per job.")
@click.option("--runtime", metavar="10m", help="How long a job takes: an estimate, not a limit.")
@click.option("--time-limit", metavar="2h", help="Hold a job that runs longer than this.")
@click.option(
    "--resumable", multiple=True, metavar="GLOB", help="Checkpoint files that a job goes on from."
)
@click.option(
    "--require", multiple=True, metavar="EXPR", help="Choose hosts, like 'host.memory_gb >= 8'."
)
@click.option("--network/--no-network", default=None, help="Whether jobs need the network.")
@click.option("--warm/--no-warm", default=None, help="Whether a process may serve job after job.")
@click.option("--env", metavar="FILE", help="A requirements.txt or environment.yml to install.")
@click.option(
    "--fresh-env",
    is_flag=True,
    default=None,
    help="Choose its versions anew, and not as last time.",
)
@click.option("--image", metavar="IMAGE", help="Run in a container: an image's name or file.")
@click.option("--vm", metavar="FILE", help="Run in a virtual machine, from this disk image.")
@click.option("--reach", metavar="home|campus|foreign", help="The farthest pool to use.")
@click.option("--priority", type=int, metavar="N", help="Among your batches, higher goes first.")
@click.option("--copies/--no-copies", default=None, help="Whether a job may run on two hosts.")
@click.option("--trial", type=int, metavar="N", help="Try N jobs first, then pause and report.")
@click.option("--open", is_flag=True, default=None, help="Start with no jobs, and add rounds.")
@click.option("--close-after", metavar="1h", help="With --open, how long it waits for a round.")
@click.option("--rounds", type=int, metavar="N", help="With --open, how many rounds to expect.")
@click.option("--adaptive/--no-adaptive", default=None, help="With --open, favour faster hosts.")
@click.option("--function", metavar="FILE:NAME", help="With --open, what `map` calls in Python.")
@click.option("--save-every", metavar="10m|never", help="How often a pipeline saves its results.")
@click.option("--wait", is_flag=True, help="Wait, and exit 0 only if every job succeeds.")
@click.option("--dry-run", is_flag=True, help="Show what would happen, and submit nothing.")
@json_option
def submit(
    words: tuple[str, ...],
    no_unpack: bool,
    wait: bool,
    dry_run: bool,
    **flags: Any,
) -> Report:
    """Submit a batch, from a batch.toml, a pipeline.toml, an HTCondor submit file or flags.

    Flags override the file. --param, --grid, --file, --output, --each, --without, --resumable,
    --dataset and --require can be repeated.

    \b
      batchyard submit batch.toml --wait
      batchyard submit pipeline.toml --save-every 1m
      batchyard submit job.sub --dry-run
      batchyard submit --file fit.py --table runs.csv --output fit.json -- python3 fit.py {alpha}
      batchyard submit --gather last --output all.csv -- sh -c 'cat {inputs} > all.csv'
      batchyard submit --again last --memory 8GB
    """
    keys = {key: value for key, value in flags.items() if value not in (None, (), [])}
    if "require" in keys:
        keys["require"] = all_of(keys["require"])
    if "datasets" in keys:  # An empty one drops those of a file or of an earlier batch.
        keys["datasets"] = list(filter(None, keys["datasets"]))
    if no_unpack:
        keys["unpack"] = False
    if function := keys.pop("function", None):
        keys = with_function(function, keys) | {"open": True}
    batch_file = _batch_file(words, keys)
    if dry_run:
        return Report(Client().preview(batch_file, **keys), printers.preview)
    batch = Client().submit(batch_file, **keys)
    for warning in batch.warnings:
        progress.note(printers.warning(warning))
    if wait:
        progress.note(printers.accepted(batch.data))
    report = wait_for(batch) if wait else Report(batch.data, printers.submitted)
    if batch.warnings:
        report.data = batch.data | {"warnings": batch.warnings}
    return report


def _batch_file(words: tuple[str, ...], keys: dict[str, Any]) -> str | None:
    if not words:
        if not keys.keys() & {"app", "command", "again"}:
            raise click.UsageError("Say what to run: a batch.toml, --app APP, or -- COMMAND.")
        return None
    flags = [flag for key, flag in _PATTERN_FLAGS.items() if key in keys]
    if len(words) == 1 and (_is_batch_file(words[0]) or not flags):
        return words[0]
    stray = next((word for word in words if not _is_batch_file(word)), words[-1])
    advice = "A command goes after `--`."
    if "=" in stray and _is_batch_file(words[0]):  # As condor_submit takes them.
        advice = f"Write --param {shlex.quote(stray)}."
    elif flags:
        advice = f"If your shell expanded a glob, quote it: {flags[0]} '*.dat'. {advice}"
    raise click.UsageError(f"Unexpected argument {stray!r}. {advice}")


def _is_batch_file(word: str) -> bool:
    return word.lower().endswith(".toml") or is_for_htcondor(Path(word))
