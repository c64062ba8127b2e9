"""Strings of Django, REST framework and allauth that we show, and that lack one of our languages.

Nothing imports this file. Naming a string here puts it in the editor, and in the catalogue of each
language in which its library has no translation. Tests print the lines that are missing.
"""

from django.utils.translation import gettext_lazy, ngettext_lazy

# Django
gettext_lazy("After you’ve created a user, you’ll be able to edit more user options.")
gettext_lazy("Disable password-based authentication")
gettext_lazy("Disabled")
gettext_lazy("Enabled")
gettext_lazy("Password-based authentication")
gettext_lazy("Raw passwords are not stored, so there is no way to see the user’s password.")
gettext_lazy("Reset password")
ngettext_lazy(
    "This password is too short. It must contain at least %d character.",
    "This password is too short. It must contain at least %d characters.",
)

# REST framework
gettext_lazy("Datetime value out of range.")
gettext_lazy("Ensure this field has at least {min_length} elements.")
gettext_lazy("Ensure this field has no more than {max_length} elements.")
gettext_lazy("Integer value too large to convert to float")
gettext_lazy('Invalid datetime for the timezone "{timezone}".')
gettext_lazy("Invalid input.")
gettext_lazy("Must be a valid boolean.")
gettext_lazy("Not a valid string.")
gettext_lazy("This dictionary may not be empty.")
