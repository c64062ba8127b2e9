from django.core.exceptions import ImproperlyConfigured

from portal.settings.environment import env

_FORMATTERS = {"text": "portal.logs.TextFormatter", "json": "portal.logs.JsonFormatter"}
_LEVELS = ["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"]
# Below WARNING these write whole requests, statements and messages, with their secrets.
_INDISCREET = [
    *("boto3", "botocore", "s3transfer", "urllib3", "oauthlib", "requests_oauthlib"),
    *("django.db.backends", "django.template", "psycopg", "redis"),
]

_format = env.str("BATCHYARD_LOG_FORMAT", "text").lower()
_level = env.str("BATCHYARD_LOG_LEVEL", "WARNING").upper()
if _format not in _FORMATTERS:
    raise ImproperlyConfigured("BATCHYARD_LOG_FORMAT must be text or json.")
if _level not in _LEVELS:
    raise ImproperlyConfigured(f"BATCHYARD_LOG_LEVEL must be one of {', '.join(_LEVELS)}.")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"redacting": {"()": _FORMATTERS[_format]}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "redacting"}},
    "root": {"handlers": ["stderr"], "level": _level},
    "loggers": {
        "django": {"handlers": []},
        "django.request": {"level": "ERROR"},  # Refused requests are answered, not logged.
        **{name: {"level": "WARNING"} for name in _INDISCREET},
    },
}
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
