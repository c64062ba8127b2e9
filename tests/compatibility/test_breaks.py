"""The check of ``make lint`` fails on planted breaks, and passes on additions."""

import argparse
import copy
import types

import click
import pytest

from tests.compatibility import __main__ as command
from tests.compatibility import facts, interfaces, of_commands, of_openapi, of_python


def breaks(old, new):
    return list(facts.breaks(facts.Facts.loads(old.dumps()), new))


def body(name):
    return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}}


API = {
    "paths": {
        "/batches/": {
            "post": {
                "security": [{"token": []}],
                "parameters": [{"in": "query", "name": "dry", "schema": {"type": "boolean"}}],
                "requestBody": body("Order"),
                "responses": {"201": body("Batch")},
            }
        }
    },
    "components": {
        "schemas": {
            "Order": {
                "type": "object",
                "required": ["app"],
                "properties": {
                    "app": {"type": "string", "maxLength": 50},
                    "reach": {"type": "string", "enum": ["home", "campus"]},
                },
            },
            "Batch": {
                "type": "object",
                "required": ["id"],
                "properties": {
                    "id": {"type": "integer"},
                    "tags": {"type": "array", "items": {"type": "string"}},
                },
            },
        }
    },
}
POST, ORDER, BATCH = "paths /batches/ post", "components schemas Order", "components schemas Batch"
DRY = API["paths"]["/batches/"]["post"]["parameters"][0]
GONE = object()


def api_breaks(place, value):
    *above, last = place.split()
    changed = inner = copy.deepcopy(API)
    for key in above:
        inner = inner[key]
    inner.pop(last) if value is GONE else inner.update({last: value})
    return breaks(of_openapi.facts_of(API), of_openapi.facts_of(changed))


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        (POST, GONE, "POST /batches/ is gone"),
        (f"{POST} security", [{"cookie": []}], "has lost token"),
        (f"{POST} parameters", [], "query dry is gone"),
        (f"{POST} parameters", [DRY | {"required": True}], "has gained required"),
        (f"{POST} parameters", [DRY, DRY | {"name": "x", "required": True}], "new, and required"),
        (f"{POST} responses", {"200": body("Batch")}, "201 application/json is gone"),
        (f"{ORDER} required", ["app", "reach"], "reach has gained required"),
        (f"{ORDER} properties reach", GONE, "reach is gone"),
        (f"{ORDER} properties reach enum", ["home"], 'has lost "campus"'),
        (f"{ORDER} properties app maxLength", 40, "has gained maxLength=40"),
        (f"{ORDER} properties app enum", ["blast"], "has gained enum"),
        (f"{ORDER} properties app type", "integer", "has lost string"),
        (f"{BATCH} required", [], "id has lost always"),
        (f"{BATCH} properties id", GONE, "id is gone"),
        (f"{BATCH} properties id type", ["integer", "null"], "has gained null"),
        (f"{BATCH} properties tags items type", "object", "has gained object"),
    ],
)
def test_break_in_a_description_is_named(place, value, words):
    assert any(words in fault for fault in api_breaks(place, value))


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("paths /more/", API["paths"]["/batches/"]),
        (f"{POST} parameters", [DRY, DRY | {"name": "x"}]),
        (f"{POST} responses 202", body("Batch")),
        (f"{ORDER} required", []),
        (
            f"{ORDER} properties more",
            {"type": "object", "required": ["a"], "properties": {"a": {}}},
        ),
        (f"{ORDER} properties reach enum", ["home", "campus", "foreign"]),
        (f"{ORDER} properties app maxLength", 60),
        (f"{ORDER} properties app type", ["string", "null"]),
        (f"{BATCH} required", ["id", "tags"]),
        (f"{BATCH} properties name", {"type": "string"}),
    ],
)
def test_addition_to_a_description_passes(place, value):
    assert api_breaks(place, value) == []


def with_click(flags):
    def option(name, choices=None, switch=False, **keywords):
        kind = {"is_flag": True} if switch else {"type": click.Choice(choices)} if choices else {}
        return click.Option([name], **kind, **keywords)

    submit = click.Command("submit", params=[option(name, **flags[name]) for name in flags])
    return of_commands.of_click(click.Group(commands=[submit]), "batchyard")


def with_argparse(flags):
    parser = argparse.ArgumentParser()
    for name, keywords in flags.items():
        parser.add_argument(name, **{"action": "store_true"} if "switch" in keywords else keywords)
    return of_commands.of_argparse({"serve": parser}, "batchyard-server")


FLAGS = {"--pool": {"choices": ["home", "campus"]}, "--cpus": {"type": int, "default": 1}}


@pytest.mark.parametrize("build", [with_click, with_argparse])
@pytest.mark.parametrize(
    ("flags", "is_break"),
    [
        ({"--pool": FLAGS["--pool"], "--cores": FLAGS["--cpus"]}, True),
        (FLAGS | {"--pool": {"choices": ["home"]}}, True),
        (FLAGS | {"--pool": FLAGS["--pool"] | {"required": True}}, True),
        (FLAGS | {"--cpus": {"type": int, "default": 2}}, True),
        (FLAGS | {"--cpus": {"switch": True}}, True),
        (FLAGS | {"--name": {"required": True}}, True),
        (FLAGS | {"--name": {}}, False),
        (FLAGS | {"--pool": {"choices": ["home", "campus", "foreign"]}}, False),
    ],
)
def test_flags_may_only_grow(build, flags, is_break):
    assert bool(breaks(build(FLAGS), build(flags))) == is_break


def with_method(header):
    module = types.ModuleType("sdk")
    exec(f"__all__ = ['Batch']\nclass Batch:\n    def {header}: ...", vars(module))
    return of_python.facts_of(module)


@pytest.mark.parametrize(
    ("header", "is_break"),
    [
        ("get(self, folder: str, again=False) -> int", True),
        ("fetch(self, path: str, again=False) -> int", True),
        ("fetch(self, folder: str, again) -> int", True),
        ("fetch(self, folder: str, again=True) -> int", True),
        ("fetch(self, folder: str, *, again=False) -> int", True),
        ("fetch(self, folder: str, logs=True, again=False) -> int", True),
        ("fetch(self, folder: str, again=False, *, logs) -> int", True),
        ("fetch(self, folder: bytes, again=False) -> int", True),
        ("fetch(self, folder: str, again=False) -> int | None", True),
        ("fetch(self, folder: str, again=False, logs=True) -> int", False),
        ("fetch(self, folder: str | None = None, again=False) -> int", False),
    ],
)
def test_signatures_may_only_grow(header, is_break):
    released = with_method("fetch(self, folder: str, again=False) -> int")

    assert bool(breaks(released, with_method(header))) == is_break


def test_check_fails_on_a_flag_taken_from_the_real_command(monkeypatch):
    monkeypatch.setattr(interfaces, "TODAY", {"batchyard": interfaces.TODAY["batchyard"]})
    submit = interfaces.program.commands["submit"]
    monkeypatch.setattr(submit, "params", [p for p in submit.params if "--wait" not in p.opts])

    with pytest.raises(SystemExit, match="submit > --wait is gone"):
        command.check()
