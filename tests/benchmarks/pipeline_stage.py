"""The program of each stage in `pipeline_live`. An item is its number, and then filler.

pipeline_stage.py read|pass|record ROUNDS BYTES [COUNT | TRACE]
"""

import hashlib
import struct
import sys
import time
from pathlib import Path

_HEAD = struct.Struct("!IQ")  # The length of the rest, and the number.


def compute(rounds):
    hashlib.pbkdf2_hmac("sha256", b"item", b"salt", rounds)


def _numbers_read():
    while head := sys.stdin.buffer.read(_HEAD.size):
        length, number = _HEAD.unpack(head)
        assert len(sys.stdin.buffer.read(length - 8)) == length - 8
        yield number


def main(role, rounds, size, last=""):
    filler = hashlib.shake_128(b"filler").digest(int(size))
    for number in range(int(last)) if role == "read" else _numbers_read():
        compute(int(rounds))
        if role == "record":
            print(number)
            with Path(last).open("a") as trace:  # Unlike the output, it keeps what a lost run did.
                print(time.time(), number, file=trace)
        else:
            sys.stdout.buffer.write(_HEAD.pack(8 + len(filler), number) + filler)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
