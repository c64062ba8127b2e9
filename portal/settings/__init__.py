"""Settings, all taken from the environment. docs/administering.md lists the variables."""

from typing import Any

import django_stubs_ext

from batchyard.units import parse_duration, parse_size
from batchyard.version import __version__
from portal.settings.accounts import *  # noqa: F403
from portal.settings.accounts import PROVIDER_APPS
from portal.settings.environment import *  # noqa: F403
from portal.settings.environment import DATA_DIR, PORTAL_DIR, SENDS_MAIL, env
from portal.settings.languages import *  # noqa: F403
from portal.settings.logs import *  # noqa: F403
from portal.settings.security import *  # noqa: F403
from portal.settings.storage import *  # noqa: F403

django_stubs_ext.monkeypatch()

INCOMING_DIR = DATA_DIR / "incoming"
MIN_FREE_DISK_BYTES = parse_size(env.str("BATCHYARD_MIN_FREE_DISK", "200MB"))
HOST_LEASE_SECONDS = parse_duration(env.str("BATCHYARD_HOST_LEASE", "60s"))
REPOSITORY_URL = env.str("BATCHYARD_REPOSITORY_URL", "")
WEB_WORKERS = env.int("BATCHYARD_WEB_WORKERS", 2)
WEB_THREADS = env.int("BATCHYARD_WEB_THREADS", 48)

# The site

DEBUG = env.bool("BATCHYARD_DEBUG", False)
ROOT_URLCONF = "portal.urls"
WSGI_APPLICATION = "portal.wsgi.application"
INSTALLED_APPS = [
    "modeltranslation",
    "portal",
    "submit_api",
    "scheduler.config.SchedulerConfig",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    *PROVIDER_APPS,
    "portal.admin.config.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_bootstrap5",
    "django_htmx",
    "django_include_bootstrap",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "portal.translating.middleware.ReaderMiddleware",
    "scheduler.http.middleware.RateMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]

# Database and files

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES: dict[str, dict[str, Any]]
if env.str("DATABASE_URL", ""):
    DATABASES = {"default": env.db_url("DATABASE_URL")}
    DATABASES["default"]["CONN_HEALTH_CHECKS"] = True
    DATABASES["default"].setdefault("OPTIONS", {})["pool"] = {"min_size": 1, "max_size": 16}
else:
    DATABASES = {
        "default": {
            "ENGINE": "scheduler.database.sqlite",
            "NAME": DATA_DIR / "batchyard.sqlite3",
            "CONN_MAX_AGE": None,
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 60,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            },
        }
    }

# A view that takes files installs a handler that reserves quota. Any other view drops them.
FILE_UPLOAD_HANDLERS: list[str] = []
DATA_UPLOAD_MAX_MEMORY_SIZE = 64 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = DATA_UPLOAD_MAX_NUMBER_FILES = 200_000

# Background work. Whatever may run a hook has a queue of its own, and never delays the sweep.

HOOK_THREADS = env.int("BATCHYARD_HOOK_THREADS", 12)
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any]
if env.str("REDIS_URL", ""):
    CELERY_BROKER_URL = env.str("REDIS_URL")
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "global_keyprefix": env.str("BATCHYARD_REDIS_PREFIX", "batchyard:"),
        # A request does not wait for a Redis that is down: the sweep queues its task later.
        "max_retries": 0,
        "socket_connect_timeout": 1,
        "socket_timeout": 2,
    }
else:
    CELERY_BROKER_URL = "localhost"  # Unused, but kombu warns without one.
    CELERY_BROKER_TRANSPORT = "portal.serving.broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"folder": str(DATA_DIR / "queue")}
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_DEFAULT_QUEUE = "hooks"
CELERY_TASK_ROUTES = {
    f"scheduler.tasks.{task}": {"queue": "quick"} for task in ("sweep", "regulate", "tidy")
} | {"portal.tasks.*": {"queue": "quick"}}
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"  # In memory: the database knows what is due.
CELERY_BEAT_SCHEDULE = {
    task: {"task": task, "schedule": seconds, "options": {"expires": 5 * seconds}}
    for task, seconds in [
        ("scheduler.tasks.sweep", 2),
        ("scheduler.tasks.tidy", 60),
        ("portal.tasks.send_mail", 15),
        ("portal.tasks.send_webhooks", 2),
    ]
} | {
    f"call {queue}": {
        "task": "scheduler.tasks.answer",
        "args": [queue],
        "schedule": 10,
        "options": {"queue": queue, "expires": 30},
    }
    for queue in ("quick", "hooks")
}

# Mail

vars().update(env.email_url("EMAIL_URL") if SENDS_MAIL else {})
DEFAULT_FROM_EMAIL = env.str("BATCHYARD_MAIL_FROM", "batchyard@localhost")
EMAIL_TIMEOUT = 30

# Pages

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel carries the templates inside portal/, where APP_DIRS finds them.
        "DIRS": [PORTAL_DIR.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.template.context_processors.i18n",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "portal.context_processors.unread_notices",
                "portal.context_processors.site",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
BOOTSTRAP5 = {"javascript_url": f"{STATIC_URL}js/bootstrap.bundle.min.js"}

TIME_ZONE = env.str("BATCHYARD_TIME_ZONE", "UTC")
USE_TZ = True

# The APIs

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "submit_api.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "scheduler.http.negotiation.AlwaysAnswer",
    "DEFAULT_PAGINATION_CLASS": "submit_api.pagination.NewestFirst",
    "DEFAULT_SCHEMA_CLASS": "scheduler.http.schema.Schema",
    "EXCEPTION_HANDLER": "scheduler.http.problems.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Batchyard",
    "VERSION": __version__,
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "ENABLE_DJANGO_DEPLOY_CHECK": False,  # It would merge the two APIs. `make lint` checks each.
    "COMPONENT_SPLIT_REQUEST": True,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None},
    "ENUM_NAME_OVERRIDES": {
        "BatchState": "scheduler.batches.models.BatchState",
        "JobState": "scheduler.batches.models.JobState",
        "AttemptState": "scheduler.dispatch.models.AttemptState",
        "Pool": "scheduler.hosts.models.Pool",
        "OutputKind": "scheduler.dispatch.models.OutputKind",
    },
}
