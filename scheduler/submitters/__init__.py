"""Accounts, their tokens, their disk quota and what they are told."""
