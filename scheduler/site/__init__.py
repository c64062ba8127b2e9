"""What belongs to the whole site: its settings and its background work."""
