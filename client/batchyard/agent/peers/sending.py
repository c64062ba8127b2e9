"""Serving a file to the next host. The disk is the buffer, so any offset can be replayed."""

import os
import time
from dataclasses import dataclass, field
from typing import BinaryIO

import msgspec

from batchyard.agent.parts import Part, State
from batchyard.agent.peers import links
from batchyard.agent.peers.links import Kind, Link
from batchyard.agent.peers.reporting import Followers

DATA_BYTES = 128 * 1024
"""Each host of a relay holds the next back for as long as one frame takes."""
_READER_SECONDS = 60
"""A receiver that reads nothing for this long is dropped. If it lives, it calls again."""


class Beat(msgspec.Struct):
    """The sender has ``size`` bytes so far, which reach it through ``depth`` other hosts."""

    size: int
    depth: int


@dataclass(eq=False)
class Offer:
    """A file that this host is getting, and passes on meanwhile."""

    part: Part
    depth: int = 0
    followers: Followers = field(default_factory=Followers)


def send_whole(link: Link, file: BinaryIO, offset: int) -> None:
    while sent := _send_from(link, file, offset, DATA_BYTES):
        offset += sent
    link.send(Kind.END, patience=_READER_SECONDS)


def send_growing(link: Link, file: BinaryIO, offset: int, offer: Offer) -> None:
    with offer.followers.reading():
        link.send(last := _keep_up(link, file, offset, offer), patience=_READER_SECONDS)
        if last is Kind.END:
            offer.followers.add(link)


def _keep_up(link: Link, file: BinaryIO, offset: int, offer: Offer) -> Kind:
    """Send what there is and what comes. Returns the frame that says how it ended."""
    part, beat_at = offer.part, 0.0
    restarts = part.standing.restarts
    while (standing := part.standing).restarts == restarts:
        if (now := time.monotonic()) >= beat_at:
            beat = msgspec.json.encode(Beat(standing.size, offer.depth))
            link.send(Kind.BEAT, beat, _READER_SECONDS)
            beat_at = now + links.BEAT_SECONDS
        if offset < standing.size:
            if sent := _send_from(link, file, offset, standing.size - offset):
                offset += sent
                continue
        elif standing.state is State.CHECKED:
            return Kind.END
        if standing.state is not State.GROWING:
            return Kind.ABORT
        part.wait_for_change(standing, beat_at - now)
    return Kind.AGAIN


def _send_from(link: Link, file: BinaryIO, offset: int, most: int) -> int:
    if data := os.pread(file.fileno(), min(most, DATA_BYTES), offset):
        link.send(Kind.DATA, data, _READER_SECONDS)
    return len(data)
