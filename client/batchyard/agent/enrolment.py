"""Turning an enrolment token into this host's own credential."""

import logging
import time

from batchyard.agent.errors import Fatal, Refused, Unavailable
from batchyard.agent.server import Server, backoff
from batchyard.agent.workdir import WorkDir
from batchyard.wire import Enrolled, Machine

log = logging.getLogger(__name__)


def identify(
    url: str, token: str | None, workdir: WorkDir, machine: Machine, patience: float
) -> Enrolled:
    """The saved credential, or else a new one, if the server answers in ``patience`` seconds."""
    if enrolled := workdir.credential(url):
        return enrolled
    if not token:
        raise Fatal(
            f"This host is not enrolled at {url} yet. "
            "Pass --token with an enrolment token from the portal's Hosts page."
        )
    enrolled = _enrol(Server(url, token, if_unauthorised=token_refused(url)), machine, patience)
    workdir.become(url, enrolled)
    return enrolled


def token_refused(url: str) -> str:
    return f"{url} does not accept this enrolment token. Get a new one from its Hosts page."


def connect(url: str, enrolled: Enrolled, workdir: WorkDir) -> Server:
    revoked = (
        f"{url} has revoked the credential of host {enrolled.host}. To enrol again, "
        f"delete {workdir.credential_file} and start the agent with --token."
    )
    return Server(url, enrolled.credential, if_unauthorised=revoked)


def _enrol(server: Server, machine: Machine, patience: float) -> Enrolled:
    deadline = time.monotonic() + patience
    pauses = backoff(longest=5)
    warned = False
    while True:
        try:
            return server.enrol(machine)
        except Refused as refusal:
            raise Fatal(f"Cannot enrol. {refusal}") from None
        except Unavailable as error:
            if time.monotonic() >= deadline:
                raise Fatal(f"{error} Giving up, since this agent's time is limited.") from None
            if not warned:
                log.warning("%s Trying until it answers.", error)
            warned = True
            time.sleep(next(pauses))
