"""Batchyard's command line, Python SDK and host agent."""
