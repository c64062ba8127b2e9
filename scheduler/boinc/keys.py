"""RSA keys and signatures as the BOINC client reads them. It takes only 1,024 bits, over MD5."""

import hashlib
import textwrap

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa, utils

BITS = 1024
_BYTES = BITS // 8

Private = rsa.RSAPrivateKey


def md5_of(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def generate() -> Private:
    return rsa.generate_private_key(public_exponent=65537, key_size=BITS)


def to_pem(key: Private) -> str:
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


def from_pem(pem: str) -> Private | None:
    try:
        key = serialization.load_pem_private_key(pem.encode(), password=None)
    except (ValueError, TypeError):
        return None
    return key if isinstance(key, Private) and key.key_size == BITS else None


def public_text(key: Private) -> str:
    numbers = key.public_key().public_numbers()
    return f"{BITS}\n{block(numbers.n.to_bytes(_BYTES) + numbers.e.to_bytes(_BYTES))}"


def sign(key: Private, md5: str) -> str:
    """What is signed is the 32 characters of the checksum."""
    return block(key.sign(md5.encode(), padding.PKCS1v15(), utils.NoDigestInfo()))


def is_signature(raw: bytes, md5: str, public: str) -> bool:
    both = bytes.fromhex("".join(public.split()[1:-1]))
    key = rsa.RSAPublicNumbers(int.from_bytes(both[_BYTES:]), int.from_bytes(both[:_BYTES]))
    try:
        signed = key.public_key().recover_data_from_signature(raw, padding.PKCS1v15(), None)
    except (InvalidSignature, ValueError):
        return False
    return signed == md5.encode()


def block(raw: bytes) -> str:
    return f"{textwrap.fill(raw.hex(), 64)}\n.\n"
