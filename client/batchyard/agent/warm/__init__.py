"""Warm workers: processes that serve one job of a batch after another."""
