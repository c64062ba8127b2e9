"""A batch from submission to deletion."""
