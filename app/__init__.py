"""The application layer: one search service, shared by the Flask views and the command line."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flask import Flask


def create_app(config: Mapping[str, Any] | None = None) -> "Flask":
    """Return the WSGI application. docs/running.md lists the keys of `config`."""
    # Imported here so that commands other than `serve` start without loading Flask.
    from app.web.factory import build_app

    return build_app(config or {})
