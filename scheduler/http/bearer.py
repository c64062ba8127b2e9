from typing import Any, ClassVar

from django.dispatch import Signal
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from scheduler.http import rates

identified = Signal()
"""Sent with ``request`` and ``user`` when a secret has been accepted."""


class BearerAuthentication(BaseAuthentication):
    """``Authorization: Bearer SECRET``. A subclass says whose secrets it takes."""

    scheme_name: ClassVar[str]
    refusal: ClassVar[Any]

    def identify(self, secret: str) -> tuple[Any, Any] | None:
        """``request.user`` and ``request.auth`` for a secret that is valid."""
        raise NotImplementedError

    def authenticate(self, request: Request) -> tuple[Any, Any] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        if identity := self.identify(secret.strip()):
            identified.send(type(self), request=request, user=identity[0])
            user, credential = identity
            view = (request.parser_context or {}).get("view")
            rates.admit(user if user.is_authenticated else credential, getattr(view, "weight", 1))
            return identity
        raise AuthenticationFailed(self.refusal)

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    match_subclasses = True

    def __init__(self, target: BearerAuthentication) -> None:
        super().__init__(target)
        self.name = target.scheme_name

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
