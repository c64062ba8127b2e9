"""The languages that ship, and where their catalogues are."""

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English")]
# Each of these has its columns in the database, so changing the list takes a migration.
MODELTRANSLATION_LANGUAGES = ("en", "de", "fr", "es", "pl", "zh-hans", "ar")
