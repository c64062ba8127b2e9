"""Software that jobs bring along: built once on this host, and kept."""
