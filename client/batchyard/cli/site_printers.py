"""Your quota, and the site's hosts and apps, worded for people. Each printer yields lines."""

import json
from collections.abc import Iterable, Iterator

from batchyard.cli.text import clean, moment, table
from batchyard.sdk.connection import Json
from batchyard.units import format_size

_USAGE_KINDS = ("input", "output", "log", "package", "upload")


def quota(me: Json) -> Iterator[str]:
    used, limit = me["used_bytes"], me["quota_bytes"]
    share = f" ({used / limit:.0%})" if limit else ""
    yield (
        f"You use {format_size(used)} of {format_size(limit)}{share}; "
        f"{format_size(max(limit - used, 0))} is free."
    )
    if asked := me.get("quota_request"):
        yield from quota_request(asked)
    columns = [*(f"{kind}_bytes" for kind in _USAGE_KINDS), "bytes", "frees_bytes"]
    rows = (
        (row["kind"], row["id"], row["name"], *(format_size(row[key]) for key in columns))
        for row in me["usage"]
    )
    headings = ("KIND", "ID", "NAME", *(f"{k.upper()}S" for k in _USAGE_KINDS), "TOTAL", "FREES")
    yield from table(headings, rows, empty="Nothing is stored.")
    if me["usage"]:
        yield "To make room, fetch a batch's results and then: batchyard delete BATCH"
    if any(item["kind"] == "broadcast" for item in me["usage"]):
        yield "To end a broadcast early: batchyard broadcasts --remove ID"


def quota_request(data: Json) -> Iterator[str]:
    yield f"You have asked for {format_size(data['wanted_bytes'])}. An admin will answer."


def hosts(items: Iterable[Json]) -> Iterator[str]:
    rows = (
        (
            host["name"],
            _host_state(host),
            host["pool"],
            host["platform"],
            host["cpus"],
            format_size(host["memory_bytes"] or 0),
            host.get("gpus") or "",
            f"{host.get('speed', 1):.2f}",
            "yes" if host["allow_scripts"] else "no",
            host["running"],
            moment(host["last_seen"]),
        )
        for host in items
    )
    hardware = ("PLATFORM", "CPUS", "MEMORY", "GPUS", "SPEED")
    return table(
        ("NAME", "STATE", "POOL", *hardware, "SCRIPTS", "RUNNING", "LAST SEEN"),
        rows,
        empty="No host has joined yet. An admin adds one on the portal's Hosts page.",
    )


def host_attributes(items: Iterable[Json]) -> Iterator[str]:
    for host in items:
        yield clean(host["name"])
        for name, value in sorted((host.get("traits") or host["attributes"]).items()):
            yield clean(f"  host.{name} = {json.dumps(value, ensure_ascii=False)}")


def _host_state(host: Json) -> str:
    if code := host.get("reason_code"):
        return code.removeprefix("host_").replace("_", " ")
    if not host.get("takes_work", True):
        return "out of service"
    return "online" if host["online"] else "offline"


def apps(items: Iterable[Json]) -> Iterator[str]:
    rows = (
        (app["name"], app["version"], app["title"], ", ".join(map(_param, app["params"])))
        for app in items
    )
    return table(("NAME", "VERSION", "TITLE", "PARAMETERS"), rows, empty="No app is open to you.")


def _param(param: Json) -> str:
    kind = "|".join(map(str, param.get("choices") or ())) or param["type"]
    default = "" if param.get("default") is None else f"={param['default']}"
    return f"{param['name']}{default} ({kind})"
