"""Who gets an account that may submit, and how one ends."""
