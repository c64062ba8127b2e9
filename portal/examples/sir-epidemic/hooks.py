"""On the server: turn what an epidemiologist knows into what the integrator needs."""

import json
import math

from batchyard.hooks import Job, Reject

STEPS_PER_TIME_SCALE = 20


def prepare_job(job: Job) -> None:
    given = job.params
    immune = round(given["vaccinated"] * given["population"])
    susceptible = given["population"] - immune - given["infected"]
    # Each parameter is in range by now, but only a hook can check them against each other.
    if susceptible < 0:
        raise Reject(
            f"{given['infected']:,} infected and {immune:,} immune are more than "
            f"the population of {given['population']:,}."
        )
    gamma = 1 / given["infectious_days"]
    beta = given["r0"] * gamma
    model = {
        "beta": beta,
        "gamma": gamma,
        "start": [susceptible, given["infected"], immune],
        "days": given["days"],
        # A fast epidemic needs short steps, and a slow one need not pay for them.
        "steps_per_day": max(10, math.ceil(STEPS_PER_TIME_SCALE * max(beta, gamma))),
    }
    job.files["model.json"] = job.workdir / "model.json"
    job.files["model.json"].write_text(json.dumps(model))
