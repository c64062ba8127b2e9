"""The processes of ``batchyard-server serve``."""
