"""A pipeline and the pool, as the plain values that placement takes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from scheduler.batches.models import Batch
from scheduler.cohorts.models import Cohort
from scheduler.hosts import lacks
from scheduler.hosts.models import Host
from scheduler.pipelines import offers
from scheduler.pipelines.graph import Graph
from scheduler.pipelines.meters import Costs
from scheduler.pipelines.offers import Market
from scheduler.policy.bandwidths import Pair
from scheduler.policy.matching import misfit
from scheduler.policy.placement import flows
from scheduler.policy.placement.facts import EdgeFacts, Obstacle, Problem, StageFacts, Unmet
from scheduler.policy.sizes import Size
from scheduler.reasons import Reason, because

UNKNOWN_SECONDS, UNKNOWN_BYTES = 0.001, 1000
"""For an item, until it is measured, where the submitter has made no guess."""


def has_guesses(graph: Graph) -> bool:
    """Without any, a rate that is predicted before the first run means nothing."""
    return any(stage.work for stage in graph.stages) or any(edge.size for edge in graph.edges)


def guessed(graph: Graph) -> Costs:
    ways = [flows.Way(edge.source, edge.target, edge.source_pipe) for edge in graph.edges]
    dealers = {number for number, stage in enumerate(graph.stages) if stage.deals}
    items = flows.flows(len(graph.stages), ways, dealers)
    work = (UNKNOWN_SECONDS if stage.work is None else stage.work for stage in graph.stages)
    sizes = (
        (graph.stages[edge.source].item_bytes or UNKNOWN_BYTES) if edge.size is None else edge.size
        for edge in graph.edges
    )
    return Costs(
        [each * count for each, count in zip(work, items.stages, strict=True)],
        [each * count for each, count in zip(sizes, items.edges, strict=True)],
    )


@dataclass
class Brief:
    """What is to be placed: the stages that have ``cohorts``, by their numbers."""

    batch: Batch
    graph: Graph
    cohorts: Mapping[int, Cohort]
    costs: Costs
    market: Market
    hosts: Collection[int]  # Those that may be chosen.
    present: Mapping[int, int] = field(default_factory=dict)  # The hosts of stages with attempts.
    fixed: Collection[int] = ()  # Those stages that stay, even on a host that takes no new work.
    broken: Collection[Pair] = ()

    def __post_init__(self) -> None:
        self.numbers = sorted(self.cohorts)
        self.allowed = {number: self._allowed(number) for number in self.numbers}

    def _allowed(self, number: int) -> set[int]:
        if number in self.fixed:
            return {self.present[number]} & self.market.heard
        cohort, terms = self.cohorts[number], self.market.terms
        needs = cohort.needs_in(self.batch)
        return {
            host.pk
            for host in self._named(number)
            if host.pk not in needs.barred and (host.pk, host.pk) not in self.broken
            if _is_short_enough(cohort, host) and not misfit(needs, terms[host.pk])
        }

    def _named(self, number: int) -> list[Host]:
        pin = self.graph.stages[number].host
        hosts = map(self.market.hosts.__getitem__, self.hosts)
        return [host for host in hosts if not pin or host.name == pin]

    def problem(
        self, taken: Mapping[int, Size], shunned: Mapping[int, Collection[int]] = {}
    ) -> Problem:
        """Stages are kept off their ``shunned`` hosts."""
        places = {number: place for place, number in enumerate(self.numbers)}
        named = {self.graph.stages[number].name: place for number, place in places.items()}
        stages = [
            StageFacts(
                work=self.costs.work[number],
                size=offers.size_of(self.cohorts[number]),
                allowed=self.allowed[number].difference(shunned.get(number, ())),
                beside=[named[name] for name in self.graph.stages[number].beside if name in named],
                host=self.present.get(number),
                is_fixed=number in self.fixed,
            )
            for number in self.numbers
        ]
        edges = [
            EdgeFacts(places[edge.source], places[edge.target], size)
            for edge, size in zip(self.graph.edges, self.costs.sizes, strict=True)
            if edge.source in places and edge.target in places
        ]
        own = offers.summed((stage.host, stage.size) for stage in stages if stage.host)
        usable = sorted(set[int]().union(*self.allowed.values()))
        hosts = [self.market.offer(pk, taken.get(pk, Size()), own.get(pk, Size())) for pk in usable]
        return Problem(stages, edges, hosts, self._bandwidth)

    def _bandwidth(self, sender: int, receiver: int) -> float:
        is_broken = (sender, receiver) in self.broken
        return 0 if is_broken else self.market.bandwidths.between(sender, receiver)

    def reason(self, unmet: Unmet) -> Reason:
        numbers = [self.numbers[place] for place in unmet.stages]
        if unmet.obstacle == Obstacle.NO_HOST:
            return self._no_host(numbers[0])
        names = ", ".join(self.graph.stages[number].name for number in numbers)
        return because(f"stages_{unmet.obstacle}", stages=names)

    def _no_host(self, number: int) -> Reason:
        stage, hosts = self.graph.stages[number], self._named(number)
        if number in self.fixed:
            return because("live_host_away", stage=stage.name)
        if not hosts and stage.host:
            return because("pinned_host_away", stage=stage.name, host=stage.host)
        if not hosts:
            return because("no_host_for_stages")
        needs = self.cohorts[number].needs_in(self.batch)
        lack = lacks.among(needs, [self.market.terms[host.pk] for host in hosts])
        about = {"stage": stage.name, "cause": lack or because("hosts_will_not_do")}
        if stage.host:
            return because("pinned_host_unfit", host=stage.host, **about)
        return because("stage_has_no_host", **about)


def _is_short_enough(cohort: Cohort, host: Host) -> bool:
    """A stage may run for ever, unless its own time limit says otherwise."""
    longest = host.longest_job_seconds
    return not longest or 0 < cohort.time_limit_seconds <= longest
