"""Handing out attempts and taking in their results."""
