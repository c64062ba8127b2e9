"""Where an open batch's time went, in words."""

from collections.abc import Iterator

from batchyard.cli.text import clean, count, span
from batchyard.sdk import Batch
from batchyard.sdk.connection import Json

PARTS = {"script": "the script", "slowest": "the slowest host", "overhead": "waiting and overhead"}
HOSTS_NAMED = 4


def details(batch: Batch) -> Iterator[str]:
    if not batch.data.get("in_rounds"):
        return
    timing = batch.timing()
    facts = {
        "rounds": _rounds(timing, batch.data["open"]),
        "time": _spent(timing["spent"]) if timing["spent"]["seconds"] else "",
        "next round": timing["next_round"] and f"about {span(timing['next_round']['seconds'])}",
        "hosts": _hosts(timing),
    }
    yield from (f"  {label:<10} {value}" for label, value in facts.items() if value)


def _rounds(timing: Json, is_open: bool) -> str:
    under_way, expected = timing["rounds"] - timing["rounds_ended"], timing["expected_rounds"]
    words = f"{timing['rounds_ended']:,} ended" + f", {under_way:,} under way" * bool(under_way)
    if not is_open:
        return words
    return words + (f"; open for about {expected:,} in all" if expected else "; open for more")


def _spent(spent: Json) -> str:
    whole = spent["seconds"]
    parts = (f"{spent[f'{key}_seconds'] / whole:.0%} {words}" for key, words in PARTS.items())
    return f"{span(whole)}: {', '.join(parts)}"


def _hosts(timing: Json) -> str:
    named = [
        f"{clean(host['name'])} {host['share']:.0%} ({_item_time(host['item_seconds'])} an item)"
        for host in timing["hosts"][:HOSTS_NAMED]
    ]
    rest = timing["hosts_used"] - len(named)
    return ", ".join(named) + f" and {count(rest, 'other')}" * bool(rest)


def _item_time(seconds: float) -> str:
    return span(seconds) if seconds >= 1 else f"{1000 * seconds:.3g}ms"
