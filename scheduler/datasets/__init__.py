"""Folders that are uploaded once, and shown read-only to many jobs."""
