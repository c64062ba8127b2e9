"""A whole site in one file, which either database and either storage can take back."""
