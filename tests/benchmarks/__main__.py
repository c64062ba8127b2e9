import sys
import tempfile
from pathlib import Path

from tests.benchmarks import (
    backups,
    boinc,
    broadcast,
    dispatch,
    files,
    latency,
    pages,
    pipeline,
    policy,
    policy_live,
    pool,
    research,
    rounds,
)

BENCHMARKS = {
    "latency": [latency],
    "files": [files],
    "policy": [policy_live, policy],
    "pages": [pages],
    "dispatch": [dispatch],
    "pool": [pool],
    "rounds": [rounds],
    "research": [research],
    "broadcast": [broadcast],
    "pipeline": [pipeline],
    "boinc": [boinc],
    "backups": [backups],
}


def main(names):
    if unknown := set(names) - BENCHMARKS.keys():
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from: {', '.join(BENCHMARKS)}.")
    missed = 0
    for name in names or BENCHMARKS:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="batchyard-bench-") as folder:
            for figure in (f for part in BENCHMARKS[name] for f in part.run(Path(folder))):
                print(f"  {figure}", flush=True)
                missed += not figure.met
    sys.exit(f"\nTargets missed: {missed}" if missed else 0)


main(sys.argv[1:])
