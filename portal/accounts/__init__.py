"""Signing up and in, with django-allauth, and the pages of an account."""
