"""Where a pipeline that is being submitted would go, or why it can go nowhere."""

import math
from typing import NamedTuple

from django.utils import timezone

from scheduler.batches.models import Batch
from scheduler.errors import Refusal, suggestion
from scheduler.hosts.models import Host
from scheduler.phrases import gettext as _
from scheduler.pipelines import creating, offers, problems
from scheduler.pipelines.graph import Graph
from scheduler.pipelines.offers import Market
from scheduler.pipelines.problems import Brief
from scheduler.policy.placement import model, placing
from scheduler.policy.placement.facts import Obstacle, Problem, Unmet
from scheduler.reasons import in_words


class Foreseen(NamedTuple):
    """A host's name for each stage, and the sources' items a second, if they can be said now."""

    hosts: list[str]
    rate: float | None = None


def check(batch: Batch, graph: Graph) -> Foreseen:
    """Refuse what the enrolled hosts could not run, even if all were online and idle.

    While none of them can run stages at all, a pipeline waits for some, as any batch would.
    """
    _check_pins(graph)
    market, costs = Market(timezone.now()), problems.guessed(graph)
    if not market.hosts:
        return Foreseen([])
    cohorts = {n: creating.cohort_for(batch, stage) for n, stage in enumerate(graph.stages)}
    at_best = Brief(batch, graph, cohorts, costs, market, market.hosts)
    whole = at_best.problem({})
    # Hosts that did not reach one another a moment ago may well do so later.
    unmet = placing.why_not(Problem(whole.stages, whole.edges, whole.hosts))
    if unmet and unmet.obstacle != Obstacle.TOO_HARD:
        problem = in_words(at_best.reason(unmet))
        raise Refusal("unplaceable", "%(problem)s", field="stages", problem=problem)
    taken = offers.taken_by_others(None).by_all
    as_it_is = Brief(batch, graph, cohorts, costs, market, market.willing).problem(taken)
    if isinstance(found := placing.place(as_it_is), Unmet):
        return Foreseen([])
    rate = model.estimate(as_it_is, found).throughput
    names = [market.hosts[pk].name for pk in found]
    return Foreseen(names, rate if problems.has_guesses(graph) and math.isfinite(rate) else None)


def _check_pins(graph: Graph) -> None:
    if not (pinned := [stage for stage in graph.stages if stage.host]):
        return
    names = set(Host.objects.enrolled().values_list("name", flat=True))
    for stage in (stage for stage in pinned if stage.host not in names):
        text = _(
            "The stage “%(stage)s” is pinned to “%(host)s”, but no host has that name. %(hint)s"
        )
        about = {"stage": stage.name, "host": stage.host, "hint": suggestion(stage.host, names)}
        raise Refusal("unknown_host", text, field="stages", **about)
