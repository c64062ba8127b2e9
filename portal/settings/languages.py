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
PLURAL_FORMS = {
    "en": "nplurals=2; plural=(n != 1);",
    "de": "nplurals=2; plural=(n != 1);",
    "fr": "nplurals=2; plural=(n > 1);",
    "es": "nplurals=2; plural=(n != 1);",
    "pl": "nplurals=3; plural=(n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<12 || n%100>14) ? 1 : 2);",
    "zh-hans": "nplurals=1; plural=0;",
    "ar": (
        "nplurals=6; plural=(n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : "
        "n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5);"
    ),
}
# Each language has its columns in the database, so changing the list takes a migration.
MODELTRANSLATION_LANGUAGES = tuple(code for code, _name in LANGUAGES)
MODELTRANSLATION_FALLBACK_LANGUAGES = MODELTRANSLATION_LANGUAGES
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
FORMAT_MODULE_PATH = "portal.translating.formats"

# How often a process looks for translations that another has edited. With None it never does.
TRANSLATIONS_POLL_SECONDS: float | None = 1

# A wheel carries the catalogues inside portal/.
CATALOGUES_DIR = (PORTAL_DIR if (PORTAL_DIR / "locale").is_dir() else PORTAL_DIR.parent) / "locale"
