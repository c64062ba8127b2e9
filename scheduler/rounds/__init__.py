"""Open batches, which a script feeds round by round."""
