"""Batches whose jobs are the stages of a graph, and run at the same time."""
