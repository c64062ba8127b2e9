"""A site that works while its processes are killed and its replies go astray."""
