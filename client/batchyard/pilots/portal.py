"""Asking the portal how much work waits for a pilot."""

from batchyard import wire
from batchyard.agent.enrolment import token_refused
from batchyard.agent.errors import Fatal, Refused
from batchyard.agent.server import Server
from batchyard.pilots.folder import Folder


class Portal(Server):
    """A token is kept in the folder only once it is accepted, lest a typo replace a good one."""

    def __init__(
        self, url: str, token: str | None, question: wire.DemandRequest, folder: Folder
    ) -> None:
        if not (token := token or folder.token(url)):
            raise Fatal(
                f"These pilots have no enrolment token for {url} yet. "
                "Set BATCHYARD_ENROLMENT_TOKEN to one from the portal's Hosts page."
            )
        super().__init__(url, token, if_unauthorised=token_refused(url))
        self._question = question
        self._folder = folder
        self._has_answered = False

    def demand(self) -> wire.Demand:
        """A first refusal is a mistake of the user's. A later one may be a proxy's in an outage."""
        try:
            demand = self._post(wire.Demand, "demand/", self._question)
        except Refused as refusal:
            if self._has_answered:
                raise
            advice = " Check --url. If it is right, the portal is too old for pilots."
            raise Fatal(f"{refusal}{advice * (refusal.status == 404)}") from None
        self._has_answered = True
        self._folder.keep_token(self.url, self._token)
        return demand
