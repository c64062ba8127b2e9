"""Kill a working site's processes and mislay its replies, then check that nothing was lost."""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.faults import plan
from tests.faults.rigging import BUGS
from tests.faults.run import run


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="how many (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kinds", nargs="+", choices=plan.KINDS, default=plan.KINDS)
    parser.add_argument("--phases", nargs="+", choices=plan.PHASES, default=plan.PHASES)
    parser.add_argument("--embedded", action="store_true", help="no PostgreSQL and no Redis")
    parser.add_argument("--plant", choices=BUGS, default="", help="a bug for the run to catch")
    options = parser.parse_args()
    options.kinds = [k for k in options.kinds if not (options.embedded and k in plan.SERVICES)]
    if not options.kinds:
        parser.error("--embedded has no PostgreSQL or Redis to kill. Choose other --kinds.")
    if options.faults < (fewest := max(len(options.kinds), len(options.phases))):
        parser.error(f"--faults must be at least {fewest}, for each kind and phase to have one.")
    return options


def print_tally(tally, kinds, phases):
    rows = {kind: [tally[kind, phase] for phase in phases] for kind in kinds}
    rows["all"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    print("\n" + " " * 12 + "".join(f"{phase:>13}" for phase in [*phases, "all"]))
    for kind, counts in rows.items():
        print(f"{kind:12}" + "".join(f"{count:13}" for count in [*counts, sum(counts)]))


def main():
    options, began = parse(), time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix="batchyard-faults-"))

    def tell(fault):
        print(f"{time.strftime('%X')}  {fault.kind} during {fault.phase}", flush=True)

    faults = plan.deal(options.faults, options.seed, options.kinds, options.phases)
    outcome = run(
        folder, faults, options.seed, embedded=options.embedded, bug=options.plant, tell=tell
    )
    print_tally(outcome.tally, options.kinds, options.phases)
    print(f"\nSeed {options.seed}: {outcome.jobs:,} jobs in {time.monotonic() - began:.0f} s.")
    if outcome.findings:
        sys.exit("\n".join([*outcome.findings, f"The site and its logs are in {folder}."]))
    print("Each has one right result, usage is exact, and verify is clean.")
    shutil.rmtree(folder)


main()
