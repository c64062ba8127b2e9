"""Examples of every message between hosts and the server, as one version's code writes them."""

import json

import msgspec
from msgspec import inspect as kinds

from batchyard import wire
from tests.compatibility import RELEASED

FOLDER = RELEASED / "messages"
NAMES = ["Enrolment", "Enrolled", "SyncRequest", "SyncReply", "News"]
_PLAIN = {
    kinds.StrType: "text",
    kinds.IntType: 1,
    kinds.FloatType: 0.5,
    kinds.BoolType: True,
    kinds.BytesType: "AA==",
}


def _example(kind, *, full):
    """Lists and dicts have one entry. Unless ``full``, a plain field with a default is left out."""
    match kind:
        case kinds.StructType():
            fields = [f for f in kind.fields if full or f.required or _holds_struct(f.type)]
            return {f.encode_name: _example(f.type, full=full) for f in fields}
        case kinds.ListType() | kinds.VarTupleType():
            return [_example(kind.item_type, full=full)]
        case kinds.DictType():
            return {"key": _example(kind.value_type, full=full)}
        case kinds.UnionType():
            return _example(kind.types[0], full=full)
        case kinds.EnumType():
            return next(iter(kind.cls)).value
    return _PLAIN[type(kind)]


def _holds_struct(kind):
    inner = [getattr(kind, "item_type", None), *getattr(kind, "types", [])]
    return any(isinstance(each, kinds.StructType) for each in [kind, *inner])


def examples():
    types = {name: kinds.type_info(getattr(wire, name)) for name in NAMES}
    found = {
        size: {name: _example(kind, full=size == "full") for name, kind in types.items()}
        for size in ("least", "full")
    }
    for by_name in found.values():
        for name, example in by_name.items():
            msgspec.convert(example, getattr(wire, name))
    return {"protocol": wire.VERSION} | found


def recorded():
    return {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}


def record():
    if examples() in recorded().values():
        return "The hosts' messages are recorded already."
    FOLDER.mkdir(exist_ok=True)
    path = FOLDER / f"{len(recorded()) + 1}.json"
    path.write_text(json.dumps(examples(), indent=1) + "\n")
    return f"Recorded the hosts' messages in {path.name}."
