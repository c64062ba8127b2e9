"""The languages that ship, and where their catalogues are."""

from portal.settings.environment import PORTAL_DIR

LANGUAGE_CODE = "en"
LANGUAGES = [
    ("en", "English"),
    ("de", "Deutsch"),
    ("fr", "Français"),
    ("es", "Español"),
    ("pl", "Polski"),
    ("zh-hans", "简体中文"),
    ("ar", "العربية"),
]
# Each of these has its columns in the database, so changing the list takes a migration.
MODELTRANSLATION_LANGUAGES = tuple(code for code, _name in LANGUAGES)
MODELTRANSLATION_FALLBACK_LANGUAGES = MODELTRANSLATION_LANGUAGES
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LANGUAGE_COOKIE_SAMESITE = "Lax"

# A wheel carries the catalogues inside portal/.
CATALOGUES_DIR = (PORTAL_DIR if (PORTAL_DIR / "locale").is_dir() else PORTAL_DIR.parent) / "locale"
