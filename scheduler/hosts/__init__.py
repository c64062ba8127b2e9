"""The computers that ask for work."""
