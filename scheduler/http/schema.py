"""What both OpenAPI descriptions add to what drf-spectacular works out."""

from typing import Any

import msgspec
from drf_spectacular.drainage import warn
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent

from scheduler.http.problems import ProblemSerializer


class Schema(AutoSchema):
    def _get_response_bodies(self, direction: Any = "response") -> dict[str, Any]:
        problem = self.resolve_serializer(ProblemSerializer(), direction).ref
        error = {
            "description": "A problem.",
            "content": {"application/problem+json": {"schema": problem}},
        }
        return super()._get_response_bodies(direction) | {"default": error}


class WireSchema(Schema):
    """For a view whose ``takes`` and ``gives`` are types of `batchyard.wire`."""

    def _json(self, kind: type) -> dict[str, Any]:
        template = "#/components/schemas/{name}"
        [ref], components = msgspec.json.schema_components([kind], ref_template=template)
        for name, schema in components.items():
            component = ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, name)
            self.registry.register_on_missing(component)
            if self.registry[component].schema != schema:
                warn(f"Two different messages are called {name}. Rename one.")
        return {"application/json": ref}

    def get_request_serializer(self) -> Any:
        takes = getattr(self.view, "takes", None)
        return self._json(takes) if takes else None

    def get_response_serializers(self) -> Any:
        return {200: self._json(self.view.gives)["application/json"]}  # type: ignore[attr-defined]
