"""Batches, jobs and results, worded for people. Each printer yields lines."""

import json
import shlex
from collections.abc import Iterable, Iterator, Sequence

from batchyard.cli import forecasts
from batchyard.cli.text import clean, clean_lines, count, moment, shorten, span, table
from batchyard.sdk.connection import Json
from batchyard.units import format_size

JOB_STATES = ("waiting", "running", "succeeded", "failed", "held", "cancelled")
NEW_LIMITS = {
    "over_memory": "--memory SIZE",
    "over_disk": "--disk SIZE",
    "over_time": "--time-limit TIME",
    "over_pool_time": "--resumable FILE",
    "no_checkpoint": "--resumable FILE",
    "bad_checkpoint": "--resumable FILE",
}
"""What to retry held jobs with, by their cause."""


def title(batch: Json) -> str:
    return f"{clean(batch['id'])} “{clean(batch['name'])}”" if batch["name"] else clean(batch["id"])


def tally(counts: Json) -> str:
    states = ", ".join(f"{counts[state]:,} {state}" for state in JOB_STATES if counts.get(state))
    return count(counts["total"], "job") + (f": {states}" if states else "")


def reply(prepared: object) -> str:
    return clean(
        prepared if isinstance(prepared, str) else json.dumps(prepared, ensure_ascii=False)
    )


def preparing(progress: Json) -> str:
    return f"{progress.get('fraction') or 0:.0%} {clean(progress.get('message'))}".strip()


def batch(data: Json) -> Iterator[str]:
    yield f"Batch {title(data)} is {clean(data['state'])}."
    facts = {
        "reason": clean_lines(data.get("reason") or ""),
        "app": clean(data.get("app")),
        "datasets": ", ".join(clean(each["full_name"]) for each in data.get("datasets") or ()),
        "jobs": tally(data["jobs"]),
        "owner": clean(data.get("owner")) if data.get("shared_with") else "",
        "shared": _groups(data),
        "priority": clean(data.get("priority") or ""),
        "preparing": preparing(data["progress"]) if data.get("progress") else "",
        "prepared": "" if data.get("prepared") is None else reply(data["prepared"]),
        "submitted": moment(data.get("created_at")),
        "expected": forecasts.finish(data["forecast"]) if data.get("forecast") else "",
        "deadline": moment(data.get("deadline")),
        "finished": moment(data.get("finished_at")),
        "expires": "never (kept)" if data.get("keep") else moment(data.get("expires_at")),
        "page": clean(data.get("url")),
    }
    yield from (f"  {label:<10} {value}" for label, value in facts.items() if value)
    if forecasts.is_assumed(data.get("forecast")):
        yield forecasts.ASSUMED


def batches(items: Iterable[Json]) -> Iterator[str]:
    rows = (
        (b["id"], b["name"], b["app"], b["state"], tally(b["jobs"]), moment(b["created_at"]))
        for b in items
    )
    return table(
        ("ID", "NAME", "APP", "STATE", "JOBS", "SUBMITTED"),
        rows,
        empty="You have no batches yet. Start one with `batchyard submit`.",
    )


def shared_batches(items: Iterable[Json]) -> Iterator[str]:
    rows = (
        (b["id"], b["owner"], b["name"], b["state"], tally(b["jobs"]), moment(b["created_at"]))
        for b in items
    )
    headings = ("ID", "OWNER", "NAME", "STATE", "JOBS", "SUBMITTED")
    return table(headings, rows, empty="No batch is shared with you.")


def shared(data: Json) -> Iterator[str]:
    yield f"Batch {title(data)} is shared with {_groups(data) or 'nobody'}."


def _groups(data: Json) -> str:
    return ", ".join(
        f"{clean(sharing['group'])} ({'in full' if sharing['full'] else 'read-only'})"
        for sharing in data.get("shared_with", ())
    )


def history(events: Iterable[Json]) -> Iterator[str]:
    rows = ((moment(event["at"]), event["actor"], event["reason"]) for event in events)
    return table(("TIME", "BY", "EVENT"), rows, empty="Nothing has happened yet.")


def accepted(data: Json) -> str:
    waits = f" {clean(data['reason'])}" if data.get("reason_code", "").startswith("step_") else ""
    if waits and not data["jobs"]["total"]:
        return f"Submitted batch {title(data)}.{waits}"
    size = "being prepared" if data["state"] == "preparing" else count(data["jobs"]["total"], "job")
    return f"Submitted batch {title(data)}: {'open' if data.get('open') else size}.{waits}"


def submitted(data: Json) -> Iterator[str]:
    yield accepted(data)
    if data.get("open"):
        yield f"Give it jobs with `batchyard add`, then run: batchyard close {clean(data['id'])}"
    yield f"Follow it at {clean(data['url'])} or with: batchyard wait {clean(data['id'])}"


def changed(data: Json) -> Iterator[str]:
    yield f"Batch {title(data)} is {clean(data['state'])}. {tally(data['jobs'])}."


def kept(data: Json) -> Iterator[str]:
    if data["keep"]:
        yield f"Batch {title(data)} is kept until you delete it."
    elif data.get("expires_at"):
        yield f"Batch {title(data)} expires on {moment(data['expires_at'])}."
    else:
        yield f"Batch {title(data)} is no longer exempt from expiry."


def ended(data: Json, groups: Sequence[Json]) -> Iterator[str]:
    """How a batch ended, with the commonest causes of failure, and what to run next."""
    id, counts = clean(data["id"]), data["jobs"]
    if data["state"] == "rejected":
        yield f"Batch {title(data)} was rejected: {clean_lines(data['reason'])}"
        return
    yield from changed(data)
    if data.get("prepared") is not None:
        yield f"Prepared: {reply(data['prepared'])}"
    for group in groups:
        cause = shorten(clean(group["line"] or group["reason"]), 300)
        others = f" and {group['count'] - 1:,} more" if group["count"] > 1 else ""
        yield f"  {clean(group['sample'])}{others}: {cause}"
    if rest := counts["failed"] - sum(g["count"] for g in groups if g.get("state") != "held"):
        yield f"  and {rest:,} more: batchyard jobs {id} --state failed"
    if groups:
        yield f"See the causes:   batchyard failures {id}"
        yield f"Read a log:       {log_command(id, groups[0]['sample'])}"
        yield f"Run them again:   batchyard retry {id}"
    if counts["succeeded"]:
        yield f"Get the results:  batchyard fetch {id} results-{id}"


def failures(id: int, groups: Sequence[Json]) -> Iterator[str]:
    for number, group in enumerate(groups):
        yield "\n" * bool(number) + f"{count(group['count'], 'job')}: {clean(group['reason'])}"
        cause = clean(shlex.quote(group["cause"]))
        new_limit = NEW_LIMITS.get(group["cause"], "")
        facts = {
            "printed": shorten(clean(group["line"]), 300),
            "hosts": ", ".join(map(clean, group["hosts"])),
            "a log": log_command(id, group["sample"]),
            "list": f"batchyard jobs {id} --cause {cause}",
            "retry": f"batchyard retry {id} --cause {cause} {new_limit}".rstrip(),
        }
        yield from (f"  {label:<8} {value}" for label, value in facts.items() if value)
    if not groups:
        yield "No job has failed."


def log_command(id: int | str, job: str) -> str:
    return f"batchyard logs {id} {'-- ' * job.startswith('-')}{clean(shlex.quote(job))}"


def preview(data: Json) -> Iterator[str]:
    yield from _foreseen_stages(data) if data.get("stages") else _foreseen_jobs(data)
    charged, room = format_size(data["charged_bytes"]), format_size(data["room_bytes"])
    yield f"It would take {charged} of your quota, which has {room} free."
    yield from forecasts.sentences(data.get("forecast"))
    yield from map(warning, data["warnings"])
    yield "Nothing was submitted."


def _foreseen_jobs(data: Json) -> Iterator[str]:
    if data["jobs"] is None:
        yield "The number of jobs will be known once the server has prepared the batch."
    else:
        yield f"This would make {count(data['jobs'], 'job')}."
    for job in data["commands"]:
        yield f"  {clean(job['name'])}: {clean(_line(job['command']))}"


def _foreseen_stages(data: Json) -> Iterator[str]:
    yield f"This would make a pipeline of {count(data['jobs'], 'stage')}."
    rows = (
        (stage["name"], stage["host"], ", ".join(stage["feeds"]), _line(stage["command"]))
        for stage in data["stages"]
    )
    yield from table(("STAGE", "HOST", "FEEDS", "COMMAND"), rows, empty="")
    if not data["stages"][0]["host"]:
        yield "The hosts that are online now cannot take all the stages, so it would wait."
    elif rate := data["items_per_second"]:
        yield f"By its estimates, it would pass about {float(f'{rate:.2g}'):,g} items a second."


def _line(command: str | list[str]) -> str:
    return command if isinstance(command, str) else shlex.join(map(str, command))


def warning(item: str | Json) -> str:
    return f"Warning: {clean(item.get('detail') if isinstance(item, dict) else item)}"


def jobs(items: Iterable[Json]) -> Iterator[str]:
    rows = (
        (
            job["name"],
            job["state"],
            job.get("exit_code"),
            span(job.get("elapsed_seconds")),
            format_size(job["peak_memory_bytes"]) if job.get("peak_memory_bytes") else "",
            job.get("host"),
            shorten(" ".join(f"{key}={value}" for key, value in job["params"].items()), 60),
            shorten(job.get("reason") or "", 200),
        )
        for job in items
    )
    headings = ("NAME", "STATE", "EXIT", "TIME", "MEMORY", "HOST", "PARAMETERS", "REASON")
    return table(headings, rows, empty="No such jobs.")


def job_state(job: Json, reason: str) -> str:
    verb = "has" if job["state"] in ("succeeded", "failed") else "is"
    return f"Job “{clean(job['name'])}” {verb} {clean(job['state'])}. {clean_lines(reason)}".strip()


def attempt(job: Json, data: Json) -> Iterator[str]:
    facts = [clean(data["state"]), span(data.get("elapsed_seconds"))]
    if data.get("exit_code") is not None:
        facts.append(f"exit code {data['exit_code']}")
    if data.get("peak_memory_bytes"):
        facts.append(f"{format_size(data['peak_memory_bytes'])} of memory")
    yield (
        f"Job “{clean(job['name'])}”, attempt {data['number']} of {len(job['attempts'])}, "
        f"on {clean(data['host'])}: {', '.join(filter(None, facts))}."
    )
    if data.get("reason"):
        yield clean_lines(data["reason"])


def unstarted(job: Json) -> Iterator[str]:
    yield f"Job “{clean(job['name'])}” ({clean(job['state'])}) has not run, so it has no log."
    if job.get("reason"):
        yield clean_lines(job["reason"])


def fetched(data: Json) -> Iterator[str]:
    new = f"{count(data['new_files'], 'new file')} ({format_size(data['new_bytes'])})"
    yield (
        f"{clean(data['folder'])} has the results of {count(data['jobs'], 'job')}: "
        f"{new if data['new_files'] else 'nothing new'}."
    )
    if data["replaced_files"]:
        yield f"Replaced {count(data['replaced_files'], 'file')} that differed from the server's."
    if data["unfinished_jobs"]:
        yield f"Fetch again for {count(data['unfinished_jobs'], 'job')} still to end."


def packages(items: Sequence[Json]) -> Iterator[str]:
    saved = any("path" in package for package in items)
    rows = (
        (
            package["number"],
            moment(package["created_at"]),
            f"{package['jobs']:,}",
            format_size(package["size"]),
            package["path" if saved else "url"],
        )
        for package in items
    )
    return table(
        ("NUMBER", "MADE", "JOBS", "SIZE", "SAVED AS" if saved else "ADDRESS"),
        rows,
        empty="No packages yet. New results are packaged daily, at the end, and with --now.",
    )


def loss(data: Json, frees_bytes: int | None) -> str:
    """What deleting a batch destroys."""
    frees = "" if frees_bytes is None else f" That frees {format_size(frees_bytes)}."
    return (
        f"batch {title(data)} ({tally(data['jobs'])}) with its inputs, outputs, logs and "
        f"packages.{frees}"
    )
