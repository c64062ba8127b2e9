"""What the submitters' API and the hosts' API have in common."""
