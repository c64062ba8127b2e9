"""When hosts are on. The volunteers' model is the one fitted for the ComBoS simulator."""

import math
from enum import StrEnum
from random import Random

HOUR = 3600
ON_SCALE, ON_SHAPE = 2.964 * HOUR, 0.393
MEAN_ON = ON_SCALE * math.gamma(1 + 1 / ON_SHAPE)


class Availability(StrEnum):
    """The published parameters of the off periods may be swapped, so there are two readings."""

    STEADY = "steady"
    AS_PUBLISHED = "as-published"
    SWAPPED = "swapped"

    @property
    def on_fraction(self) -> float:
        if self is Availability.STEADY:
            return 1
        mu, sigma = _LOG_HOURS_OFF[self]
        return MEAN_ON / (MEAN_ON + HOUR * math.exp(mu + sigma**2 / 2))

    def period(self, rng: Random, *, on: bool) -> float:
        if on:
            return rng.weibullvariate(ON_SCALE, ON_SHAPE)
        return HOUR * rng.lognormvariate(*_LOG_HOURS_OFF[self])


_LOG_HOURS_OFF = {Availability.AS_PUBLISHED: (2.444, 0.586), Availability.SWAPPED: (-0.586, 2.844)}
