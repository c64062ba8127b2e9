"""Asking before something is lost."""

import click

from batchyard.sdk import BatchyardError


def confirm_deleting(question: str) -> None:
    try:
        if click.confirm(question, err=True):
            return
    except click.Abort:  # Nobody is there to ask, as under cron.
        click.echo(err=True)
    raise BatchyardError("not_confirmed", "Nothing was deleted. Answer y, or pass --yes.")
