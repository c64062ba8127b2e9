"""How this host reaches packages: its owner's indexes, certificates and proxies.

A build runs other people's code, so it gets these settings and not the files that hold them,
and every address is rid of its password or token.
"""

import configparser
import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from batchyard.agent.runners.base import Unusable, call

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_VARIABLES = (*_PROXIES, *map(str.upper, _PROXIES), *_CERTIFICATES, "GIT_SSL_CAINFO")
_PLACES = ("index-url", "extra-index-url", "find-links")
_OF_PIP = (*_PLACES, "no-index", "cert", "proxy", "trusted-host")
_OF_UV = {
    "UV_INDEX_URL": "index-url",
    "UV_DEFAULT_INDEX": "index-url",
    "UV_EXTRA_INDEX_URL": "extra-index-url",
    "UV_INDEX": "extra-index-url",
    "UV_FIND_LINKS": "find-links",
    "UV_INSECURE_HOST": "trusted-host",
}
_OF_CONDA = ("channel_alias", "custom_channels", "mirrored_channels", "proxy_servers", "ssl_verify")
_LOGIN_OR_QUERY = re.compile(r'(?:(?<=://)|(?<![^\s"]))[^/\s"]*@|\?[^\s"]*')
_CONDA_TOKEN = re.compile(r'(://[^/\s"]+)/t/[\w-]+')
_BESIDE_AN_INDEX = ("files", "packages")
"""Where a mirror on disk keeps what the pages in its simple/ link to."""


@dataclass
class Indexes:
    options: list[str] = field(default_factory=list)
    """Lines for a requirements file, which uv and pip both read."""
    condarc: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_host(cls, micromamba: Path | None) -> "Indexes":
        settings = {key: without_secrets(value) for key, value in _python_settings()}
        options = [f"--{key} {at}" for key in _PLACES for at in _places(settings.get(key, ""))]
        if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            options.append("--no-index")
        implied = {
            **dict.fromkeys(("SSL_CERT_FILE", "PIP_CERT"), settings.get("cert")),
            **dict.fromkeys(("http_proxy", "https_proxy"), settings.get("proxy")),
            **dict.fromkeys(("UV_INSECURE_HOST", "PIP_TRUSTED_HOST"), settings.get("trusted-host")),
        }
        given = {key: without_secrets(os.environ[key]) for key in _VARIABLES if key in os.environ}
        variables = {key: value for key, value in implied.items() if value} | given
        return cls(options, _conda_settings(micromamba) if micromamba else {}, variables)

    @property
    def paths(self) -> Iterator[Path]:
        """The certificates and the folders of packages that the settings name."""
        places = [option.partition(" ")[2] for option in self.options]
        places += [value for value in self.condarc.values() if isinstance(value, str)]
        for path in filter(None, map(_on_disk, (*places, *self.variables.values()))):
            yield path
            if path.name == "simple":
                yield from map(path.with_name, _BESIDE_AN_INDEX)


def without_secrets(text: str) -> str:
    return _CONDA_TOKEN.sub(r"\1", _LOGIN_OR_QUERY.sub("", text))


def _on_disk(place: str) -> Path | None:
    if place.startswith("file:///"):
        return Path(unquote(urlsplit(place).path))
    return Path(place) if place.startswith("/") else None


def _places(setting: str) -> Iterator[str]:
    """pip passes over a folder that is not there, and uv would stop at it."""
    for place in map(os.path.expanduser, setting.split()):
        if os.access(path, os.R_OK) if (path := _on_disk(place)) else "://" in place:
            yield place


def _python_settings() -> Iterator[tuple[str, str]]:
    """Under pip's names for them. Of two with one name, the later counts."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    pip = configparser.RawConfigParser(strict=False)
    files: list[str | Path] = [
        "/etc/xdg/pip/pip.conf",
        "/etc/pip.conf",
        Path.home() / ".pip/pip.conf",
    ]
    files += [config / "pip/pip.conf", chosen := os.environ.get("PIP_CONFIG_FILE", "")]
    with suppress(configparser.Error, UnicodeError):
        pip.read([] if chosen == os.devnull else files)
    for section in filter(pip.has_section, ("global", "install")):
        named = ((key.replace("_", "-"), value) for key, value in pip.items(section))
        yield from ((key, value) for key, value in named if key in _OF_PIP)
    for path in (Path("/etc/uv/uv.toml"), config / "uv/uv.toml"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            yield from _uv_settings(tomllib.loads(path.read_text()))
    names = {f"PIP_{key.upper().replace('-', '_')}": key for key in _OF_PIP} | _OF_UV
    for name, key in names.items():
        if value := os.environ.get(name):
            yield key, re.sub(r"(?<!\S)[\w.-]+=", "", value)  # An index of uv's may have a name.


def _uv_settings(config: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for table in (config, config.get("pip", {})):
        for key in table.keys() & {*_PLACES, "no-index"}:
            yield key, " ".join(table[key]) if isinstance(table[key], list) else str(table[key])
    indexes = [index for index in config.get("index", []) if not index.get("explicit")]
    yield from (("index-url", index["url"]) for index in indexes if index.get("default"))
    if extra := [index["url"] for index in indexes if not index.get("default")]:
        yield "extra-index-url", " ".join(extra)


def _conda_settings(micromamba: Path) -> dict[str, Any]:
    with suppress(Unusable, ValueError):
        listed = call([micromamba, "config", "list", "--json", *_OF_CONDA])
        settings = json.loads(without_secrets(listed))
        return {key: settings[key] for key in _OF_CONDA if settings.get(key) not in (None, {})}
    return {}
