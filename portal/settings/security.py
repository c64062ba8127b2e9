"""Keys, limits on callers, HTTPS, and what a browser may load."""

from urllib.parse import urlsplit

from csp.constants import NONE, SELF

from batchyard.units import parse_duration
from portal import data_folder
from portal.settings.environment import DATA_DIR, SITE_URL, env

SECRET_KEY_FILE = DATA_DIR / "secret-key"
SECRET_KEY_IS_GIVEN = bool(env.str("BATCHYARD_SECRET_KEY", ""))
SECRET_KEY = env.str("BATCHYARD_SECRET_KEY", "") or data_folder.secret(SECRET_KEY_FILE)
METRICS_TOKEN = env.str("BATCHYARD_METRICS_TOKEN", "")

# Requests a second from one caller to one web process. 0 is no limit.
SUBMITTER_RATE = env.float("BATCHYARD_SUBMITTER_RATE", 50)
HOST_RATE = env.float("BATCHYARD_HOST_RATE", 500)
STALL_SECONDS = parse_duration(env.str("BATCHYARD_STALL_TIMEOUT", "60s"))

# Links in mail come from SITE_URL, never from a request, so any name may reach an unnamed site.
ALLOWED_HOSTS = [urlsplit(SITE_URL).hostname, "localhost", "127.0.0.1"] if SITE_URL else ["*"]
CSRF_TRUSTED_ORIGINS = [SITE_URL] if SITE_URL else []
if SITE_URL.startswith("https:"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_REDIRECT, SECURE_SSL_HOST = True, urlsplit(SITE_URL).netloc
    # Programs on the server's own machine need no proxy, and by now have sent their tokens.
    SECURE_REDIRECT_EXEMPT = [r"^(api|dispatch)/", r"^(healthz|readyz|metrics)$"]
    # Browsers' preload lists ask for a year, so by default nobody can put the site on one.
    SECURE_HSTS_SECONDS = parse_duration(env.str("BATCHYARD_HSTS", "30d"))
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

CONTENT_SECURITY_POLICY = {
    "EXCLUDE_URL_PREFIXES": ["/dispatch/v1/sync/", "/dispatch/v1/wait/"],  # Busy, and never pages.
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],  # Bootstrap's icons, and a second factor's QR code.
        "object-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    },
}
