"""Running a benchmark where it can reach nothing, and can leave nothing behind.

It has a PID namespace of its own, so the kernel kills all that it started when it ends.
Its network namespaces have no names, so they go with their processes, and their links with them.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name

from tests.benchmarks.measuring import Figure
from tests.stock_client import namespace

_ROOT = Path(__file__).parents[3]
_OWN_PROCESSES = ["--pid", "--fork", "--kill-child", "--mount-proc"]
_REAPER = ["sh", "-c", '"$@"; exit', "sh"]  # Orphans fall to the first process.


def sealed(measure, folder):
    """Yield the figures of ``measure(folder)``, which must be a function of a module."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    _require_programs(path)
    name = f"{measure.__module__}:{measure.__name__}"
    command = [sys.executable, "-m", __name__, name, folder]
    with subprocess.Popen(
        [*namespace.unshare(), *_OWN_PROCESSES, *_REAPER, *command],
        env=namespace.environment() | {"PATH": path, "TMPDIR": str(folder)},
        cwd=_ROOT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C ends this process, and the closed pipe ends that one.
    ) as child:
        for line in child.stdout:
            yield Figure(**json.loads(line))
        if child.wait():
            sys.exit(f"{name} failed.")


def _require_programs(path):
    for program in ("unshare", "nsenter", "ip", "tc"):
        if not shutil.which(program, path=path):
            sys.exit(
                f"This benchmark needs {program}. Run it on Linux with util-linux and iproute2."
            )
    if subprocess.run([*namespace.unshare(), *_OWN_PROCESSES, "true"]).returncode:
        sys.exit("This benchmark cannot make namespaces. Run it as root, or allow user namespaces.")


def _end_with_parent():
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main(name, folder):
    threading.Thread(target=_end_with_parent, daemon=True).start()
    figures, sys.stdout = sys.stdout, sys.stderr
    namespace.bring_up_loopback()
    for figure in resolve_name(name)(Path(folder)):
        print(json.dumps(asdict(figure)), file=figures, flush=True)


if __name__ == "__main__":
    _main(*sys.argv[1:])
