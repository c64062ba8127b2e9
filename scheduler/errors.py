"""How an action says no: a stable code for programs, a translated sentence for people."""

import difflib
import errno
from collections.abc import Iterable, Sequence
from typing import Any

from scheduler.phrases import Phrase, joined
from scheduler.phrases import gettext as _


class Refusal(Exception):
    """``text`` is translated and has ``%(name)s`` slots; ``values`` fill them and go to clients.

    ``phrase`` is the whole sentence, in a form that can be stored as a reason.
    """

    status = 400

    def __init__(self, code: str, text: str, /, *, field: str = "", **values: Any) -> None:
        # Background work runs in English, where a sentence from Django's gettext is its source.
        template = text if isinstance(text, Phrase) else Phrase.of(str(text), text=text)
        self.phrase = template % values
        super().__init__(str(self.phrase))
        self.code = code
        self.field = field
        self.values = values

    @property
    def faults(self) -> "Sequence[Refusal]":
        """Each thing that is wrong."""
        return [self]

    def about(self, field: str) -> "Refusal":
        """Name the key or form field at fault, unless one is named already."""
        for fault in self.faults:
            fault.field = fault.field or field
        return self


def located(refusal: Refusal, place: str, field: str = "") -> Refusal:
    """The same refusal, with each of its faults saying where it is."""
    text = _("%(place)s: %(fault)s")
    faults = [
        type(fault)(fault.code, text, field=field, place=place, fault=fault.phrase)
        for fault in refusal.faults
    ]
    return faults[0] if len(faults) == 1 else Faults(faults)


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    """The thing is not in a state that allows this."""

    status = 409


class LengthRequired(Refusal):
    status = 411


class TooLarge(Refusal):
    status = 413


class DiskFull(Refusal):
    status = 507


class StoreDown(OSError):
    """The store of files does not answer. It is nobody's fault, so the work is tried again."""

    def __init__(self, cause: str) -> None:
        super().__init__(errno.EIO, cause)


class Faults(Refusal):
    """Several refusals at once, so that one round of edits can mend them all."""

    LIMIT = 100

    def __init__(self, faults: Sequence[Refusal]) -> None:
        self._faults = list(faults)
        lines = joined("\n", (fault.phrase for fault in faults))
        super().__init__(faults[0].code, "%(lines)s", lines=lines)
        self.status = faults[0].status

    @property
    def faults(self) -> Sequence[Refusal]:
        return self._faults


class FaultList:
    """Collects refusals in a ``with`` block and raises them together when it ends.

    It gives up at `Faults.LIMIT`, so a table that is wrong throughout is refused quickly.
    """

    def __init__(self) -> None:
        self._faults: list[Refusal] = []

    def add(self, refusal: Refusal) -> None:
        self._faults.extend(refusal.faults)
        if len(self._faults) >= Faults.LIMIT:
            text = _("Checking stopped after %(count)d faults. Mend these and try again.")
            faults, self._faults = self._faults, []
            raise Faults([*faults, Refusal("too_many_faults", text, count=len(faults))])

    def __enter__(self) -> "FaultList":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not self._faults or not isinstance(error, Refusal | None):
            return
        faults = [*self._faults, *(error.faults if error else [])]
        raise faults[0] if len(faults) == 1 else Faults(faults)


def nearest(typed: str, known: Iterable[str]) -> str | None:
    """The known word that was probably meant."""
    words = {word.casefold(): word for word in known}
    close = difflib.get_close_matches(typed[:1000].casefold(), words, n=1)
    return words[close[0]] if close else None


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists the known ones."""
    words = sorted(known)
    if word := nearest(typed, words):
        return _("Did you mean “%(word)s”?") % {"word": word}
    return _("Choose from: %(words)s.") % {"words": ", ".join(words[:30])} if words else ""
