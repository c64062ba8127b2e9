"""Where Django's own formats for a shipped language are wanting."""
