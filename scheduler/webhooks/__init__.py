"""Telling other programs what happens to batches."""
