"""Broadcasts: files that a submitter puts in the caches of a pool's hosts, ahead of any job."""
