"""The waiting work that a host could take, if it were started. It is counted by batch."""

import math
from fractions import Fraction
from typing import cast

from batchyard import wire
from scheduler.dispatch import backlog, news
from scheduler.hosts import enrolling
from scheduler.hosts.models import EnrolmentToken, Host
from scheduler.policy.facts import BatchFacts
from scheduler.policy.lifetimes import fits_lifetime
from scheduler.policy.matching import Needs, misfit
from scheduler.site.models import SiteSettings
from scheduler.volunteers import for_clients


def of(token: EnrolmentToken, machine: wire.Machine, seconds: float | None) -> wire.Demand:
    """For such a ``machine``, if it enrolled with the token and had ``seconds`` to live."""
    enrolling.require_open(token.pool, token.owner)
    fields = enrolling.described(machine) | for_clients.inherited(token)
    host, rules = Host(pool=token.pool, **fields), SiteSettings.load().rules
    offer, size = host.offer, host.facts.size
    lifetime = math.inf if seconds is None else seconds

    def fits(batch: BatchFacts) -> bool:
        needs = cast(Needs, batch.kind)
        is_barred = needs.is_forbidden(rules) or not fits_lifetime(batch, lifetime, rules)
        return not is_barred and not misfit(needs, offer)

    batches = backlog.ready_batches(news.latest())
    fitting = [batch for batch in batches if not batch.only_on and fits(batch)]
    hosts = sum(Fraction(batch.ready, batch.size.times_in(size)) for batch in fitting)
    return wire.Demand(jobs=sum(batch.ready for batch in fitting), hosts=math.ceil(hosts))
