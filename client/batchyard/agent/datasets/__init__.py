"""Showing datasets to jobs: each version is one folder on this host, which they all share."""
