"""The command group, and the one place where reports and failures become output."""

import io
import os
import sys
from collections.abc import Sequence
from itertools import takewhile
from pkgutil import resolve_name

import click

from batchyard.cli import (
    account,
    batches,
    broadcasts,
    datasets,
    environments,
    logs,
    results,
    rounds,
    scheduling,
    submit,
    webhooks,
)
from batchyard.cli.report import FAILED, INTERRUPTED, PIPE_CLOSED, Report, json_option, print_json
from batchyard.cli.text import clean_lines
from batchyard.sdk.errors import BatchyardError, explaining_file_errors
from batchyard.version import __version__

LAZY = {
    "agent": "batchyard.agent.command:agent",
    "drain": "batchyard.agent.command:drain",
    "pilots": "batchyard.pilots.command:pilots",
}


class Program(click.Group):
    """Imports the commands for hosts only when they are asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *LAZY]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in LAZY:
            return resolve_name(LAZY[cmd_name])
        return super().get_command(ctx, cmd_name)


@click.group(
    cls=Program,
    commands=[
        submit.submit,
        *batches.COMMANDS,
        *rounds.COMMANDS,
        *scheduling.COMMANDS,
        logs.logs,
        environments.env,
        *results.COMMANDS,
        datasets.dataset,
        *broadcasts.COMMANDS,
        *account.COMMANDS,
        webhooks.webhook,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="batchyard")
@json_option
def program() -> None:
    """Run batches of jobs on a Batchyard pool.

    Start with `batchyard login URL`. A BATCH is an id, or `last` for your newest.
    """


def main(argv: Sequence[str] | None = None) -> int:
    args = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(args)
    except BrokenPipeError:
        # Python would complain again when it flushes on the way out.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return PIPE_CLOSED


def _run(args: list[str]) -> int:
    # Read here, not by click, so that a command line that click refuses is answered in JSON too.
    as_json = "--json" in takewhile(lambda arg: arg != "--", args)
    try:
        with explaining_file_errors():
            outcome = program.main(args, "batchyard", standalone_mode=False, obj=as_json)
            return _finish(outcome, as_json)
    except BatchyardError as error:
        if isinstance(error.__cause__, BrokenPipeError):
            raise error.__cause__ from None
        _complain(error, as_json)
        return FAILED
    except click.ClickException as error:
        if as_json:
            _complain(BatchyardError("usage", error.format_message()), as_json)
        else:
            error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt) as error:
        if isinstance(cause := error.__cause__, EOFError):  # click takes any for a Ctrl-D.
            detail = f"Some input ended too soon ({cause}). Check that it is whole."
            _complain(BatchyardError("input_ended", detail), as_json)
            return FAILED
        _complain(BatchyardError("interrupted", "Interrupted."), as_json)
        return INTERRUPTED


def _finish(outcome: Report | int | None, as_json: bool) -> int:
    if not isinstance(outcome, Report):  # --help, or the agent
        return outcome or 0
    outcome.show(as_json)
    return 0 if outcome.ok else FAILED


def _complain(error: BatchyardError, as_json: bool) -> None:
    if as_json:
        print_json(error.problem)
        return
    click.echo(clean_lines(error.detail), err=True)
    if error.status == 401:
        click.echo("Make a token on the API tokens page, then run `batchyard login URL`.", err=True)
    elif error.code == "quota_exceeded":
        click.echo("See what takes the room: batchyard quota", err=True)
        click.echo("Or ask for more: batchyard quota --request SIZE --why TEXT", err=True)
