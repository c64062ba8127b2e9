"""The facts of an OpenAPI description. Clients send what is ``in``, and read what is ``out``."""

import json

from tests.compatibility.facts import REQUIRED, Facts

_LIMITS = [
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "pattern"),
]


def facts_of(description):
    return _Reader(description).facts


class _Reader:
    def __init__(self, description):
        self.facts = Facts()
        self._components = description.get("components", {}).get("schemas", {})
        for address, operations in description["paths"].items():
            for method, operation in operations.items():
                self._operation([f"{method.upper()} {address}"], operation)

    def _operation(self, path, operation):
        ways_in = [f"+{'&'.join(way) or 'anyone'}" for way in operation.get("security") or [{}]]
        self.facts.add(path, f"+id={operation.get('operationId')}", *ways_in)
        for each in operation.get("parameters", []):
            where = [*path, f"{each['in']} {each['name']}"]
            self._value(where, each.get("schema", {}), "in", each.get("required"))
        body = operation.get("requestBody", {})
        if body:
            self.facts.add([*path, "body"], body.get("required") and REQUIRED)
        for media, content in body.get("content", {}).items():
            self._value([*path, "body", media], content.get("schema", {}), "in")
        for status, response in operation["responses"].items():
            if not response.get("content"):
                self.facts.add([*path, status])
            for media, content in response.get("content", {}).items():
                self._value([*path, f"{status} {media}"], content.get("schema", {}), "out")
            for name, header in response.get("headers", {}).items():
                self._value([*path, f"{status} {name}"], header.get("schema", {}), "out")

    def _value(self, path, schema, way, required=False):
        self.facts.add(path, required and (REQUIRED if way == "in" else "+always"))
        # A server may come to take more kinds of value, and to give fewer.
        sign = "+" if way == "in" else "-"
        self.facts.add(path, *(sign + kind for kind in self._kinds(path, schema, way)))

    def _kinds(self, path, schema, way):
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            if f"{way} {name}" not in self.facts:
                self._value([f"{way} {name}"], self._components[name], way)
            return [name]
        self._details(path, schema, way)
        parts = [part for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, [])]
        kinds = [kind for part in parts for kind in self._kinds(path, part, way)]
        types = schema.get("type", [] if parts else ["any"])
        return kinds + ([types] if isinstance(types, str) else types)

    def _details(self, path, schema, way):
        for name, inner in schema.get("properties", {}).items():
            self._value([*path, name], inner, way, name in schema.get("required", []))
        for key, label in [("items", "[]"), ("additionalProperties", "*")]:
            if isinstance(schema.get(key), dict) and schema[key]:
                self._value([*path, label], schema[key], way)
        self.facts.add(path, *(f"+{json.dumps(value)}" for value in schema.get("enum", [])))
        if way == "in":
            self.facts.add(
                path,
                "enum" in schema and "-enum",
                "format" in schema and f"-format={schema['format']}",
                "default" in schema and f"+default={json.dumps(schema['default'])}",
                schema.get("additionalProperties") is False and "-closed",
                *(f"-{limit}={schema[limit]}" for limit in _LIMITS if limit in schema),
            )
        elif "format" in schema:
            self.facts.add(path, f"+format={schema['format']}")
