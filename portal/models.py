"""Where Django looks for the portal's own models."""

from portal.translating.models import Edit, Language

__all__ = ["Edit", "Language"]
