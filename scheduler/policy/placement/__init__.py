"""Which host each stage of a pipeline runs on, after Streamline (Agarwalla and others)."""
