"""Reading a BOINC client's request to the scheduler."""

from collections import Counter
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from batchyard import wire
from scheduler.boinc import machines, salvaging
from scheduler.boinc.machines import Computer
from scheduler.errors import Refusal, TooLarge
from scheduler.formats import xml
from scheduler.formats.xml import Element, number_of, text_of

MAX_BYTES = 64 * 1024 * 1024
"""Room for a thousand results, each with as much stderr as a client sends."""
MAX_MARKUP_BYTES = 4 * 1024 * 1024
"""Of all that is not stderr."""
UNPROVEN_BYTES = 256 * 1024
"""No more than this is read from a caller whose key is unknown."""


@dataclass(frozen=True, slots=True)
class FinishedFile:
    """An output that the client has sent. With ``error``, it gave up sending it."""

    name: str
    size: int = 0
    md5: str = ""
    error: str = ""


@dataclass(slots=True)
class Finished:
    """A ``<result>``. ``stderr`` has the client's ``<message>`` and the job's ``<stderr_txt>``."""

    name: str
    state: int
    exit_status: int = 0
    cpu_seconds: float = 0
    elapsed_seconds: float = 0
    peak_memory_bytes: int = 0
    stderr: bytes = b""
    files: list[FinishedFile] = field(default_factory=list)


@dataclass(slots=True)
class Request:
    key: str
    host_id: int  # 0 on first contact.
    seqno: int
    computer: Computer
    finished: list[Finished]
    postponed: list[str]  # Finished too, but left for the next request.
    held: list[str]
    sticky_files: list[str]
    signing_key: str
    preferences_time: float
    clock: float  # The host's, or 0.
    has_trickles: bool


def too_large() -> TooLarge:
    text = _(
        "The request is too large. "
        "Set max_tasks_reported in the client's cc_config.xml, so that it reports fewer at once."
    )
    return TooLarge("too_large", text)


def key_in(start: bytes) -> str:
    """A client begins with it."""
    inside = start.partition(b"<authenticator>")[2].partition(b"<")[0]
    return inside.decode(errors="replace").strip()


def parse(body: bytes) -> Request:
    markup, logs = salvaging.without_logs(body)
    markup = salvaging.without_trickles(markup)
    if len(markup) > MAX_MARKUP_BYTES:
        raise too_large()
    root = xml.parse(xml.printable(salvaging.as_text(markup)).encode())
    if root.tag != "scheduler_request":
        raise Refusal("bad_xml", _("This is not a BOINC client's request to a scheduler."))
    held = _names(root, "other_results/other_result")
    listed = [_finished(result, logs) for result in root.iterchildren("result")]
    finished, postponed = _believed(listed, set(held))
    return Request(
        key=text_of(root, "authenticator"),
        host_id=_count(root, "hostid"),
        seqno=_count(root, "rpc_seqno"),
        computer=machines.read(root),
        finished=finished,
        postponed=postponed,
        held=held,
        sticky_files=_names(root, "file_info"),
        signing_key=text_of(root, "code_sign_key"),
        preferences_time=number_of(root, f"{machines.PREFERENCES}/mod_time"),
        clock=number_of(root, "time_stats/now"),
        has_trickles=xml.flag_of(root, "msg_from_host"),
    )


def _count(root: Element, path: str) -> int:
    return min(max(int(number_of(root, path)), 0), 2**31 - 1)


def _names(root: Element, path: str) -> list[str]:
    return [name for each in root.iterfind(path) if (name := text_of(each, "name"))]


def _believed(listed: list[Finished], held: set[str]) -> tuple[list[Finished], list[str]]:
    """The results to take now, and the names of the others.

    One that a job's stderr has made up gives itself away by a name that is also held or reported.
    The first result is always the client's own, so each request gets rid of at least one.
    """
    listed = [each for each in listed if each.name and each.name not in held]
    times = Counter(each.name for each in listed)
    doubted = next((n for n, each in enumerate(listed) if times[each.name] > 1), len(listed))
    finished = listed[: min(max(doubted, 1), wire.MAX_ATTEMPTS)]
    return finished, sorted(times.keys() - {each.name for each in finished})


def _finished(result: Element, logs: list[bytes]) -> Finished:
    """Nothing in one result may hold back the others, so a number that is none counts as 0."""
    said = _fields(result)
    log = int(_number(said, salvaging.LOG)) if salvaging.LOG in said else -1
    return Finished(
        name=said.get("name", ""),
        state=int(_number(said, "state")),
        exit_status=int(_number(said, "exit_status")),
        cpu_seconds=_number(said, "final_cpu_time"),
        elapsed_seconds=_number(said, "final_elapsed_time"),
        peak_memory_bytes=int(_number(said, "final_peak_working_set_size")),
        stderr=logs[log] if 0 <= log < len(logs) else b"",
        files=[_file(_fields(file)) for file in result.iterchildren("file_info")],
    )


def _file(said: dict[str, str]) -> FinishedFile:
    size, md5 = int(_number(said, "nbytes")), said.get("md5_cksum", "")
    return FinishedFile(said.get("name", ""), size, md5, said.get("error_msg", ""))


def _fields(parent: Element) -> dict[str, str]:
    """Of two with one name the first counts, since it comes before the job's stderr."""
    return {str(child.tag): (child.text or "").strip() for child in reversed(parent)}


def _number(said: dict[str, str], name: str) -> float:
    try:
        number = float(said.get(name, 0))
    except ValueError:
        return 0
    return number if abs(number) < 2**63 else 0
