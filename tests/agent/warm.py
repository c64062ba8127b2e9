"""A program that speaks the protocol of warm workers, and runs each job's argument as shell."""

from batchyard import wire

PROGRAM = b"""
echo loading; load=$(cat /proc/sys/kernel/random/uuid); eval "$(cat load.sh 2>/dev/null)"
job() { echo "$load" > load; eval "$1"; }
[ -n "$BATCHYARD_NEXT" ] || { job "$1"; exit; }
echo "ready $#" > "$BATCHYARD_REPLY"
while { read -r BATCHYARD_JOB; read -r script; } < "$BATCHYARD_NEXT"; do
  job "$script"
  echo $? > "$BATCHYARD_REPLY"
done
"""


def add(server, script="true", files=None, outputs=(), **fields):
    files = {"worker.sh": PROGRAM} | (files or {})
    fields = {"warm": True, "own_command": True} | fields
    return server.add(["sh", "worker.sh", script], files, ["load", *outputs], **fields)


def run(server, *args, **fields):
    return server.report(add(server, *args, **fields))


def load_of(server, report):
    """What tells one start of the program from another."""
    assert (report.outcome, report.exit_code) == (wire.Outcome.EXITED, 0), server.files(report)
    return server.files(report)["load"]


def load(server, *args, **fields):
    return load_of(server, run(server, *args, **fields))
