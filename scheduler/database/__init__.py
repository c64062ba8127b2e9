"""What Batchyard needs of a database beyond Django's defaults."""
