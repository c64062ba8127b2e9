"""BOINC's remote job submission: adapters over the same actions as the REST API."""
