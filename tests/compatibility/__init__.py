"""The promises of docs/compatibility.md, and in released/ the records that hold us to them."""

from pathlib import Path

RELEASED = Path(__file__).with_name("released")
