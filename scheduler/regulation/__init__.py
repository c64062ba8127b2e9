"""The policy at work: its facts read from rows, and its decisions stored in them."""
