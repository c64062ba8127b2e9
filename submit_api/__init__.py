"""What scripts see: the REST API."""
