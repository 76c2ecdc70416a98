"""The server's settings, and the location of the package's resources."""

import os
import re
from collections.abc import Mapping
from configparser import ConfigParser
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from indexer.errors import MicroGoogleError
from indexer.urls import normalize_url

DEFAULT_INDEX_DIRECTORY = ".microgoogle"
SAMPLE_QUERIES = ("parking", "java", "mercury", "court")
_ENVIRONMENT_PREFIX = "MICROGOOGLE_"
_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600}


def get_resource_path(name: str) -> Path:
    """Return the resource directory `name`: templates, static or crawl_data.

    A wheel has these inside the package, and a source checkout has them beside it.
    """
    package_directory = Path(__file__).resolve().parent
    if (package_directory / name).is_dir():
        return package_directory / name
    return package_directory.parent / name


@dataclass(frozen=True)
class Settings:
    """The server's configuration, validated on construction. docs/running.md describes each setting.

    An empty string means that the setting is not set.
    """

    index: str = DEFAULT_INDEX_DIRECTORY  # a directory or an OpenSearch URL
    fields: str = ""  # the field mapping of an external OpenSearch index: url=...,title=...,text=...
    public_url: str = ""
    name: str = "MicroGoogle"
    theme: str = ""  # a directory
    any_host: bool = False
    plain: bool = False
    rules: str = ""  # the path of the rules file
    rules_snapshot: str = ""  # set by `serve`: the file in which its workers share the last valid rules
    log: str = ""  # the path of the search log
    every: str = ""  # the refresh interval, such as 30m
    allow_origin: str = ""  # origins separated by spaces or commas
    password: str = field(default="", repr=False)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Read each setting from `config` (as INDEX or MICROGOOGLE_INDEX), or else from the environment."""
        overrides = {key.removeprefix(_ENVIRONMENT_PREFIX): value for key, value in config.items()}
        values: dict[str, Any] = {}
        for setting in fields(cls):
            key = setting.name.upper()
            value = overrides.get(key, os.environ.get(_ENVIRONMENT_PREFIX + key))
            if not value:
                continue
            text = " ".join(value) if isinstance(value, list | tuple) else str(value)
            values[setting.name] = _parse_boolean(key, text) if setting.type is bool else text
        return cls(**values)

    def __post_init__(self) -> None:
        if self.public_url:
            _validate_public_url(self.public_url)
        if self.theme and not Path(self.theme).is_dir():
            raise MicroGoogleError(f"--theme must be an existing directory, got {self.theme!r}")
        if self.every and not self.refresh_interval_seconds:
            raise MicroGoogleError(f"--every must be a duration such as 90s, 30m, 12h or 1d, got {self.every!r}")
        if self.every and self.fields:
            raise MicroGoogleError("--every cannot be used with --fields, because an external index is read-only")
        if "" in self.allowed_origins:
            raise MicroGoogleError(
                "--allow-origin must be a scheme and a host with no path, such as https://docs.example.edu"
            )

    @property
    def refresh_interval_seconds(self) -> float:
        """The value of `every` in seconds, or 0 if it is empty or invalid."""
        match = re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?([smhd])", self.every.strip().lower())
        if not match:
            return 0
        amount, unit = match.groups()
        return float(amount) * _SECONDS_PER_UNIT[unit]

    @property
    def allowed_origins(self) -> set[str]:
        """The entries of `allow_origin`, each normalized by `_normalize_origin`."""
        return {_normalize_origin(origin) for origin in self.allow_origin.replace(",", " ").split()}

    @property
    def url_prefix(self) -> str:
        """The path of `public_url` with no trailing slash. Every link starts with it."""
        return urlsplit(self.public_url).path.rstrip("/")


def _parse_boolean(key: str, text: str) -> bool:
    value = ConfigParser.BOOLEAN_STATES.get(text.strip().lower())
    if value is None:
        raise MicroGoogleError(f"{_ENVIRONMENT_PREFIX}{key} must be true or false, got {text!r}")
    return value


def _validate_public_url(url: str) -> None:
    """Raise MicroGoogleError if `url` is invalid. The messages omit `url`, which may contain a password."""
    if not (url.startswith(("http://", "https://")) and normalize_url(url) and urlsplit(url).hostname):
        raise MicroGoogleError("--public-url must be an absolute URL, such as https://example.edu/find/")
    if "@" in urlsplit(url).netloc:
        raise MicroGoogleError("--public-url cannot contain a user name or password, since every visitor could read it")


def _normalize_origin(origin: str) -> str:
    """Return `origin` as a browser sends it in the Origin header, "*" for the wildcard, or "" if it is invalid."""
    url = normalize_url(origin) or origin
    if not re.fullmatch(r"\*|https?://[^/@*]+/", url):
        return ""
    return url.removesuffix("/")
