"""Writing the scheduler's reply."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.sax.saxutils import escape

from scheduler.formats.xml import Markup, printable, tag

SCHEDULER_VERSION = 803
PROJECT_NAME = "Batchyard"
MESSAGE_BYTES = 1000
"""A client drops a longer one."""


class Message(NamedTuple):
    """For the client's event log. A notice is also put before its owner, who has to act."""

    text: str
    is_notice: bool = False


@dataclass
class Reply:
    """Jobs go by their names. ``parts`` are written elsewhere."""

    call_in: int
    quiet_for: int = 1
    new_host_id: int | None = None
    messages: list[Message] = field(default_factory=list)
    acknowledged: list[str] = field(default_factory=list)
    aborted: list[str] = field(default_factory=list)
    aborted_unless_started: list[str] = field(default_factory=list)
    deadlines: dict[str, float] = field(default_factory=dict)
    dropped_files: list[str] = field(default_factory=list)
    drops_trickles: bool = False
    parts: list[Markup] = field(default_factory=list)


def write(reply: Reply) -> Markup:
    return tag(
        "scheduler_reply",
        *map(_message, reply.messages),
        *reply.parts,
        *_naming("result_ack", reply.acknowledged),
        *_naming("result_abort", reply.aborted),
        *_naming("result_abort_if_not_started", reply.aborted_unless_started),
        *(tag("result", name=name, report_deadline=at) for name, at in reply.deadlines.items()),
        *(tag("delete_file_info", name) for name in reply.dropped_files),
        scheduler_version=SCHEDULER_VERSION,
        project_name=PROJECT_NAME,
        dont_use_dcf=True,
        hostid=reply.new_host_id,
        request_delay=reply.quiet_for,
        next_rpc_delay=reply.call_in,
        message_ack=reply.drops_trickles,
    )


def _naming(element: str, names: Iterable[str]) -> list[Markup]:
    return [tag(element, name=name) for name in names]


def _message(message: Message) -> Markup:
    text = printable(message.text).encode()[:MESSAGE_BYTES].decode(errors="ignore")
    priority = "notice" if message.is_notice else "low"
    return Markup(f'<message priority="{priority}">{escape(text)}</message>\n')
