"""What a pipeline waits for, and what has become of its runs and its stages."""

from typing import Any

from django.utils.translation import gettext_lazy as _

TEXTS: dict[str, Any] = {
    "pipeline_placing": _("Hosts are being chosen for its stages."),
    "stages_await_slots": _("It starts when these stages get slots on their hosts (%(stages)s)."),
    "stages_get_ready": _("It starts when the hosts of all its stages are ready."),
    "pipeline_rests": _(
        "Its stages did not all get slots, so it gave them back. It tries again at %(until_at)s."
    ),
    "pipelines_ahead": _("Other pipelines have the slots that it needs."),
    "no_host_for_stages": _(
        "No host that can run a stage is online. Start an agent, or upgrade an old one."
    ),
    "stage_has_no_host": _("No host can run the stage “%(stage)s”. %(cause)s"),
    "hosts_will_not_do": _(
        "Those that meet its needs limit the length of jobs, or have failed at it lately. "
        "Give it a time limit, or see the batch's history."
    ),
    "pinned_host_away": _(
        "The stage “%(stage)s” is pinned to %(host)s, which is away, takes no work, "
        "or has an agent that is too old."
    ),
    "pinned_host_unfit": _(
        "The stage “%(stage)s” is pinned to %(host)s, which cannot run it. %(cause)s"
    ),
    "live_host_away": _(
        "It waits for the host of the live source “%(stage)s”, which has unsaved items."
    ),
    "stages_no_common_host": _(
        "These stages must share a host, but no host suits them all: %(stages)s. "
        "Loosen “beside”, their pins or their needs."
    ),
    "stages_too_big": _(
        "No suitable host has room for these stages: %(stages)s. "
        "Ask for less, or let them go to different hosts."
    ),
    "stages_too_few": _(
        "The suitable hosts do not have room for all these stages at once: %(stages)s. "
        "Each stage holds at least one slot. Add hosts, give an agent more --slots, "
        "or ask for less."
    ),
    "stages_unreachable": _(
        "These stages fit only on hosts that cannot pass items to one another: %(stages)s. "
        "Start the agents with --peer, in one pool and one site."
    ),
    "stages_too_hard": _(
        "No way was found to place these stages: %(stages)s. Loosen their needs, or pin some."
    ),
    "run_started": _("Run %(run)d started (%(hosts)s)."),
    "run_resumed": _("Run %(run)d started from save %(save)d (%(hosts)s)."),
    "stage_ended": _("The stage “%(stage)s” stopped on %(host)s. %(cause)s"),
    "edge_cut_off": _(
        "The edge from “%(source)s” on %(sender)s to “%(target)s” on %(receiver)s was cut off."
    ),
    "live_items_lost": _(
        "The items that the live source “%(stage)s” gave after the last save are lost."
    ),
    "pipeline_moved": _("It moved to hosts on which it should be %(gain)s times as fast."),
    "pipeline_left_hosts": _("It moved off hosts that no longer take its stages: %(hosts)s."),
    "pipeline_closed": _("Its sources were told to end."),
    "pipeline_failed": _("The stage “%(stage)s” has failed, and the pipeline with it. %(cause)s"),
    "gang_disbanded": _("The stages gave back their slots, since not all of them had got one."),
    "stage_held": _("The stage “%(job)s” is held, and the others wait for it. %(cause)s"),
    "stage_goes_on": _("It was stopped, and goes on from the last save."),
    "stage_moved": _("The stage was moved to %(host)s."),
    "stage_not_wanted": _("The stage was stopped, since its pipeline may not run just now."),
    "stage_stopped_at_save": _("The stage was stopped at save %(save)d, and goes on from there."),
    "other_stage_failed": _("The stage “%(stage)s” failed. See its log, and retry the batch."),
    "other_stage_cancelled": _("The stage “%(stage)s” was cancelled, and the others need it."),
}
