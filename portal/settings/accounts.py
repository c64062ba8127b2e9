"""Signing up and signing in. docs/accounts.md lists the variables."""

import os
import re
from typing import Any

from portal.settings.environment import SITE_URL, env

AUTH_USER_MODEL = "scheduler.Submitter"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "home"

ACCOUNT_ADAPTER = "portal.accounts.adapters.AccountAdapter"
ACCOUNT_FORMS = {
    "login": "portal.accounts.forms.LoginForm",
    "reset_password": "portal.accounts.forms.ResetPasswordForm",
}
ACCOUNT_LOGIN_METHODS = {"username", "email"}
ACCOUNT_SIGNUP_FIELDS = ["username*", "email*", "password1*"]
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_PREVENT_ENUMERATION = "strict"  # This leaves it to the adapter to refuse a taken address.
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = "[Batchyard] "
ACCOUNT_REAUTHENTICATION_REQUIRED = True
ACCOUNT_REAUTHENTICATION_METHODS = ["password", "mfa"]

MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_TOTP_ISSUER = "Batchyard"
MFA_TOTP_TOLERANCE = 1

# Limits. A whole class may come from one address within a minute.

ACCOUNT_RATE_LIMITS = {
    "login": "300/m/ip",
    "login_failed": "60/m/ip,5/5m/key",
    "signup": "100/m/ip,500/h/ip",
    "reset_password": "20/m/ip,5/h/key",
}
ALLAUTH_TRUSTED_PROXY_COUNT = env.int("BATCHYARD_PROXIES", int(SITE_URL.startswith("https:")))
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "batchyard_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

# Providers


def _client(prefix: str) -> dict[str, Any]:
    return {"client_id": env.str(f"{prefix}_CLIENT_ID"), "secret": env.str(f"{prefix}_SECRET")}


def _openid_connect(key: str) -> dict[str, Any]:
    prefix = f"BATCHYARD_OIDC_{key}"
    return _client(prefix) | {
        "provider_id": key.lower(),
        "name": env.str(f"{prefix}_NAME", key.title()),
        "settings": {"server_url": env.str(f"{prefix}_URL").rstrip("/")},
    }


def _providers() -> dict[str, Any]:
    found = (re.fullmatch(r"BATCHYARD_OIDC_(\w+)_URL", name) for name in sorted(os.environ))
    has_google = env.str("BATCHYARD_GOOGLE_CLIENT_ID", "")
    apps = {
        "google": [_client("BATCHYARD_GOOGLE")] if has_google else [],
        "openid_connect": [_openid_connect(match[1]) for match in found if match],
    }
    return {name: {"APPS": apps[name], "OAUTH_PKCE_ENABLED": True} for name in apps if apps[name]}


SOCIALACCOUNT_PROVIDERS = _providers()
PROVIDER_APPS = [f"allauth.socialaccount.providers.{name}" for name in SOCIALACCOUNT_PROVIDERS]
SOCIALACCOUNT_ADAPTER = "portal.accounts.adapters.ProviderAdapter"
SOCIALACCOUNT_AUTO_SIGNUP = False
SOCIALACCOUNT_EMAIL_AUTHENTICATION = False  # A provider's word on an address opens no account.
