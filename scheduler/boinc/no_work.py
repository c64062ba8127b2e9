"""Telling a client's owner why it got no work."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from typing import cast

from django.utils.translation import gettext as _

from scheduler import phrases, reasons
from scheduler.boinc.machines import ANONYMOUS, Computer
from scheduler.boinc.replies import Message
from scheduler.hosts.models import Host, Standing
from scheduler.policy import requirements, targets
from scheduler.policy.choosing import too_long
from scheduler.policy.facts import BatchFacts
from scheduler.policy.matching import Misfit, Needs, Offer, misfit
from scheduler.trust import resting

TOOL_NAMES = {"virtualbox": "VirtualBox", "docker": "Docker"}


def explain(
    host: Host,
    computer: Computer,
    waiting: Collection[BatchFacts],
    now: datetime,
    *,
    has_room: bool,
) -> list[Message]:
    """``waiting`` are the batches with jobs to hand out."""
    if own := _own_reason(host, computer, now):
        return [own]
    if not waiting:
        return [Message(_("No jobs are waiting."))]
    if not has_room:
        return [Message(_("This computer has enough jobs for now. It gets more as they end."))]
    kinds = {cast(Needs, batch.kind) for batch in waiting}
    offer = host.offer
    if fitting := [b for b in waiting if not misfit(cast(Needs, b.kind), offer)]:
        return [Message(_passed_over(host, computer, fitting))]
    return _missing_tools(computer, offer, kinds) or [Message(_nearest_miss(offer, kinds))]


def _own_reason(host: Host, computer: Computer, now: datetime) -> Message | None:
    if rest := resting.reason(host, now):
        return Message(reasons.in_words(rest))
    if host.standing == Standing.DRAINED:
        return Message(_("An admin has drained this computer, so it gets no new jobs."))
    if computer.disk_is_full:
        text = _("There is too little disk space. Free some, or let BOINC use more of the disk.")
        return Message(text, is_notice=True)
    if computer.platforms == [ANONYMOUS]:
        text = _("This project sends its own programs. Remove app_info.xml from its folder.")
        return Message(text, is_notice=True)
    return None


def _passed_over(host: Host, computer: Computer, fitting: list[BatchFacts]) -> str:
    asked = [device for device, wish in computer.wishes.items() if wish.asks]
    wanted = {each for device in asked for each in targets.for_device(computer.targets, device)}
    if not any(wanted.intersection(cast(Needs, batch.kind).targets) for batch in fitting):
        return _("The waiting jobs need a CPU or a GPU for which this computer asked for no work.")
    facts = host.facts
    if all(too_long(batch, facts) for batch in fitting):
        return _owners_choice()
    return _(
        "The waiting jobs need a faster computer, more free cores, "
        "or a computer with another owner."
    )


def _missing_tools(computer: Computer, offer: Offer, kinds: Iterable[Needs]) -> list[Message]:
    """Only a tool that is all that stands between the host and some waiting job is asked for."""
    for tool, name in TOOL_NAMES.items():
        equipped = replace(offer, targets=computer.targets_with({tool}))
        if all(misfit(needs, equipped) for needs in kinds):
            continue
        texts = []
        if tool not in computer.tools:
            text = _("The waiting jobs need %(tool)s. Install it, allow it, and restart BOINC.")
            texts.append(text % {"tool": name})
        # Outside Linux, containers run in a virtual machine.
        is_virtual = tool == "virtualbox" or "linux" not in computer.platforms[0]
        if computer.virtualisation_is_off and is_virtual:
            texts.append(_how_to_switch_on())
        return [Message(text, is_notice=True) for text in texts]
    return []


def _how_to_switch_on() -> str:
    return _(
        "The waiting jobs need hardware virtualisation, which is switched off on this computer. "
        "Restart it, open its BIOS or UEFI settings, and enable Intel VT-x or AMD-V (SVM)."
    )


def _owners_choice() -> str:
    return _("Your preferences rule out the waiting jobs. You can change them on the website.")


def _nearest_miss(offer: Offer, kinds: Collection[Needs]) -> str:
    misses = {needs: cast(Misfit, misfit(needs, offer)) for needs in kinds}
    nearest = max(misses.values())
    near = [needs for needs, miss in misses.items() if miss == nearest]
    match nearest:
        case Misfit.REACH:
            text = _("None of the waiting jobs is open to this computer's pool (%(pool)s).")
            return text % {"pool": reasons.shown("reach", offer.pool)}
        case Misfit.OWNER:
            return _owners_choice()
        case Misfit.SCRIPTS:
            return _("The waiting jobs are submitters' own commands, which BOINC is never sent.")
        case Misfit.PLATFORM:
            known = sorted({words for needs in near for words in targets.in_words(needs.targets)})
            text = _("The waiting jobs have no program for this computer, only for: %(platforms)s.")
            return text % {"platforms": ", ".join(known[:8])}
        case Misfit.RUNNER:
            return _("The waiting jobs run in an image, which only Batchyard's agent can do.")
        case Misfit.KEEPING:
            return _("The waiting jobs use a dataset or an environment, which BOINC is never sent.")
        case Misfit.NETWORK:
            return _owners_choice()
    return _shortfall(nearest, offer, near)


def _shortfall(miss: Misfit, offer: Offer, near: list[Needs]) -> str:
    match miss:
        case Misfit.GPUS:
            text = _("The waiting jobs need more GPUs (%(need)d) than BOINC may use (%(has)d).")
            least = min(near, key=lambda needs: needs.gpus)
            return text % {"need": least.gpus, "has": offer.gpus_for(least)}
        case Misfit.CPUS:
            text = _("The waiting jobs need more CPUs (%(need)d) than BOINC may use (%(has)d).")
            return text % {"need": min(needs.cpus for needs in near), "has": offer.cpus}
        case Misfit.MEMORY:
            text = _("The waiting jobs need more memory (%(need)s) than BOINC may use (%(has)s).")
            need = min(needs.memory_bytes for needs in near)
            return text % {"need": phrases.size(need), "has": phrases.size(offer.memory_bytes)}
        case Misfit.DISK:
            text = _("The waiting jobs need more disk (%(need)s) than BOINC may use (%(has)s).")
            need = min(needs.disk_bytes for needs in near)
            return text % {"need": phrases.size(need), "has": phrases.size(offer.disk_bytes)}
    clauses = requirements.clauses(min(needs.requirement for needs in near))
    text = _("The waiting jobs need a computer that meets “%(clause)s”.")
    return text % {"clause": next(each for each in clauses if not offer.traits.meet(each))}
