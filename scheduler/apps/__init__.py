"""What can be run: app.toml, typed parameters and hooks."""
