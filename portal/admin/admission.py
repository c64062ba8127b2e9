"""Admitting people, and deactivating them."""

from typing import Any

ACTIONS: list[Any] = []
"""For the list of submitters."""
