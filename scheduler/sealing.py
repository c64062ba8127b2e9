"""Secrets that the server must read again, stored encrypted under the site's secret key."""

import base64

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac


def _cipher(purpose: str) -> Fernet:
    key = salted_hmac(__name__, purpose, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def seal(secret: str, purpose: str) -> str:
    return _cipher(purpose).encrypt(secret.encode()).decode()


def unseal(sealed: str, purpose: str) -> str | None:
    """None if it was sealed for another purpose, or the site's secret key has changed since."""
    try:
        return _cipher(purpose).decrypt(sealed).decode()
    except InvalidToken:
        return None
