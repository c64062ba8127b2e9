"""The running servers of a site, and what they must have in common."""
