"""Where big files are kept: in the data folder, or in S3. docs/several-machines.md has more."""

from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from portal.settings.environment import DATA_DIR, env

__all__ = ["STORAGES"]


def _endpoint(variable: str) -> str | None:
    url = env.str(variable, "")
    if url and not (url.startswith(("http://", "https://")) and urlsplit(url).hostname):
        raise ImproperlyConfigured(f"{variable} must look like https://HOST:PORT, or be unset.")
    return url or None


def _in_bucket(url: str) -> dict[str, Any]:
    place = urlsplit(url)
    if place.scheme != "s3" or not place.netloc or {"@", ":"} & set(place.netloc):
        raise ImproperlyConfigured(
            "BATCHYARD_S3_URL must look like s3://BUCKET or s3://BUCKET/FOLDER, or be unset."
        )
    if not (find_spec("storages") and find_spec("boto3")):
        raise ImproperlyConfigured(
            "BATCHYARD_S3_URL needs the extra “s3”. In a clone, run: pip install '.[s3]'"
        )
    return {
        "BACKEND": "scheduler.files.s3.Bucket",
        "OPTIONS": {
            "bucket_name": place.netloc,
            "location": place.path.strip("/"),
            "endpoint_url": _endpoint("BATCHYARD_S3_ENDPOINT"),
            "hosts_endpoint_url": _endpoint("BATCHYARD_S3_HOSTS_ENDPOINT"),
            "region_name": env.str("BATCHYARD_S3_REGION", "us-east-1"),
            "direct": env.bool("BATCHYARD_S3_DIRECT", True),
        },
    }


_IN_FOLDER = {
    "BACKEND": "scheduler.files.storage.DurableStorage",
    "OPTIONS": {"location": DATA_DIR / "files"},
}
STORAGES = {
    "default": _in_bucket(url) if (url := env.str("BATCHYARD_S3_URL", "")) else _IN_FOLDER,
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
