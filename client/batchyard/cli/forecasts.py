"""The API's forecast of a batch's end, in words."""

from datetime import UTC, datetime

from batchyard.cli.text import moment
from batchyard.sdk.connection import Json

ASSUMED = "A job's time is only assumed until one ends. If you know it, submit with --runtime."


def seconds_until(iso: str) -> float:
    return max((datetime.fromisoformat(iso) - datetime.now(UTC)).total_seconds(), 0)


def until(iso: str) -> str:
    """The time left, no more exactly than a forecast deserves."""
    seconds = seconds_until(iso)
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def finish(forecast: Json) -> str:
    soonest, likely, latest = (until(forecast[key]) for key in ("soonest", "likely", "latest"))
    spread = f" ({soonest} to {latest})" if soonest != latest else ""
    return f"in about {likely}{spread}, around {moment(forecast['likely'])}"


def is_assumed(forecast: Json | None) -> bool:
    return bool(forecast and forecast["basis"] == "assumed")


def sentences(forecast: Json | None) -> list[str]:
    if not forecast:
        return []
    return [f"It should end {finish(forecast)}.", *[ASSUMED] * is_assumed(forecast)]
