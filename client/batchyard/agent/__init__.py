"""The host agent: asks a portal for attempts, runs them, and sends back the results."""
