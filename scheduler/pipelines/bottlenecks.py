"""What sets a pipeline's pace, and what would help."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.translation import gettext_lazy as _

from scheduler import phrases
from scheduler.pipelines.figures import EdgeFigures, StageFigures
from scheduler.pipelines.models import Prediction
from scheduler.policy.placement.model import Limit

PROGRAM = "program"
"""A limit that the model cannot see: time that a program spends on neither CPU nor streams."""
FAR_BELOW = 0.5
"""Of the predicted rate. Below this, the model's bottleneck is not what holds the items up."""
SELDOM = 0.2
"""Of its time. A stage that waits for its neighbours less than this is what they wait for."""
LITTLE_CPU = 0.5
"""Of a core."""

ADVICE = {
    Limit.STAGE: _(
        "“%(stage)s” keeps its CPUs busy. Give it more if its program can use them, or deal its "
        "items out to several copies of it."
    ),
    Limit.HOST: _(
        "%(host)s has too little free CPU for “%(stage)s”. A faster or less busy host would help."
    ),
    Limit.SENDING: _(
        "The link from %(sender)s is full, mostly with items from “%(source)s” to “%(target)s”. "
        "Make them smaller, or let the two stages share a host."
    ),
    Limit.RECEIVING: _(
        "The link to %(receiver)s is full, mostly with items from “%(source)s” to “%(target)s”. "
        "Make them smaller, or let the two stages share a host."
    ),
    PROGRAM: _(
        "“%(stage)s” sets the pace, though it uses little CPU. See whether its program waits for "
        "a device, a disk or a clock, or its host is overloaded."
    ),
}


@dataclass
class Bottleneck:
    """With an ``edge`` it is a link, and ``stage`` is the end at whose host that is full."""

    limit: str
    stage: StageFigures
    edge: EdgeFigures | None = None

    @property
    def advice(self) -> str:
        names = {"stage": self.stage.name, "host": self.stage.host}
        if edge := self.edge:
            names |= {"source": edge.source.name, "sender": edge.source.host}
            names |= {"target": edge.target.name, "receiver": edge.target.host}
        return ADVICE[self.limit] % {key: phrases.isolated(f"{n}") for key, n in names.items()}


def find(
    stages: Sequence[StageFigures],
    edges: Sequence[EdgeFigures],
    prediction: Prediction,
    measured_rate: float | None,
) -> Bottleneck | None:
    """The model's, unless the items flow far more slowly than that one would let them."""
    term, rate = prediction.bottleneck, prediction.rate
    if not (term and rate and all(stage.host for stage in stages)):
        return None
    if measured_rate is not None and measured_rate < FAR_BELOW * rate:
        unhurried = filter(_takes_its_time, stages)
        if slowest := min(unhurried, key=_waiting, default=None):
            return Bottleneck(PROGRAM, slowest)
    edge = None if term.edge is None else edges[term.edge]
    return Bottleneck(term.limit, stages[term.stage], edge)


def _waiting(stage: StageFigures) -> float:
    return (stage.starved or 0) + (stage.blocked or 0)


def _takes_its_time(stage: StageFigures) -> bool:
    return stage.cores is not None and stage.cores < LITTLE_CPU and _waiting(stage) < SELDOM
