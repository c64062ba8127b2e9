"""The stochastic example, as its user runs it, on two agents of one slot."""

import json
import os
import sys
from pathlib import Path

from tests.benchmarks.measuring import Figure
from tests.e2e.site import Site

SOLVE = [sys.executable, Path(__file__).parents[2] / "examples/stochastic/solve.py", "--no-env"]
SCENARIOS = int(os.environ.get("BENCH_SCENARIOS", 20_000))


def run(folder):
    with Site(folder) as site:
        token = site.add_user("submitter", "--scripts")
        site.start_agent(1)
        site.start_agent(1)

        gas = solve(site, token, "gas", "--check")
        yield Figure("gas purchase: off the direct solve", off(gas), "ppm", at_most=10)
        thousandths = 1000 * abs(solve(site, token, "lands")["cost"] - 381.853)
        yield Figure("LandS: off the published 381.853", thousandths, "× 0.001", at_most=0.5)

        what = f"LandS, {SCENARIOS:,} scenarios"
        one = solve(site, token, "lands-large", "-N", SCENARIOS, "--check")
        three = one | solve(site, token, "lands-large", "-N", SCENARIOS, "-B", 3)
        for basket, answer in ((1, one), (3, three)):
            case = f"{what}, basket of {basket}"
            batch = site.client(token).batch(answer["batch"])
            yield Figure(f"{case}: off the direct solve", off(answer), "ppm", at_most=10)
            yield Figure(f"{case}: rounds", answer["rounds"], "")
            yield Figure(f"{case}: time", batch.timing()["spent"]["seconds"], "s")
            least = min(basket, 2)
            yield Figure(
                f"{case}: most at once", at_once(batch), "", at_most=basket, at_least=least
            )
        site.verify()


def solve(site, token, *arguments):
    login = {"BATCHYARD_URL": site.url, "BATCHYARD_TOKEN": token}
    return json.loads(site.run([*SOLVE, "--json", *arguments], env=login).stdout)


def off(answer):
    """In parts per million."""
    return 1e6 * abs(answer["cost"] / answer["direct"] - 1)


def at_once(batch):
    """The most rounds that were under way together."""
    spans = [(each["created_at"], each["ended_at"]) for each in batch.round_times()]
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)
