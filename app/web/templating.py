"""The configuration of Flask's Jinja environment, including the theme's templates and assets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flask import Flask, Response, render_template
from jinja2 import BaseLoader, ChoiceLoader, FileSystemLoader, PrefixLoader, StrictUndefined
from xxhash import xxh3_64_hexdigest

from app.settings import Settings, get_resource_path

LOGO_FILENAMES = ("logo.svg", "logo.png", "logo.webp", "logo.jpg")
# Only these are served from a theme's directory, which can hold other files.
THEME_ASSET_FILENAMES = (*LOGO_FILENAMES, "theme.css")
ASSET_VERSION_LENGTH = 8  # hexadecimal digits of the content hash


def find_asset_paths(settings: Settings) -> dict[str, Path]:
    """Return the paths of the static files to serve, by filename: the built-in ones and the theme's."""
    asset_paths = {path.name: path for path in get_resource_path("static").iterdir()}
    if settings.theme:
        theme_directory = Path(settings.theme).resolve()
        for filename in THEME_ASSET_FILENAMES:
            if (theme_directory / filename).is_file():
                asset_paths[filename] = theme_directory / filename
    return asset_paths


def configure_templates(application: Flask, settings: Settings, asset_paths: Mapping[str, Path]) -> None:
    """Set the loader, options and globals of `application.jinja_env`. Call this before its first use."""
    application.jinja_options = {
        "loader": _create_loader(settings),
        "autoescape": True,
        "auto_reload": False,
        "undefined": StrictUndefined,
        "trim_blocks": True,
        "lstrip_blocks": True,
    }
    asset_urls = {}
    for filename, path in asset_paths.items():
        version = xxh3_64_hexdigest(path.read_bytes())[:ASSET_VERSION_LENGTH]
        asset_urls[filename] = f"{settings.url_prefix}/static/{filename}?v={version}"
    application.jinja_env.globals.update(
        root=settings.url_prefix,
        name=settings.name,
        assets=asset_urls,
        plain=settings.plain,
        logs_clicks=bool(settings.log),
        logo=next((asset_urls[filename] for filename in LOGO_FILENAMES if filename in asset_urls), None),
    )


def _create_loader(settings: Settings) -> BaseLoader:
    """Return a loader that prefers the theme's templates. They can extend the built-in ones as "default/NAME"."""
    default_loader = FileSystemLoader(get_resource_path("templates"))
    loaders: list[BaseLoader] = [default_loader, PrefixLoader({"default": default_loader})]
    if settings.theme:
        loaders.insert(0, FileSystemLoader(Path(settings.theme).resolve() / "templates"))
    return ChoiceLoader(loaders)


def render_page(template_name: str, status: int = 200, /, **context: Any) -> Response:
    """Return an HTML response with the HTTP `status`, rendered from `template_name` and `context`."""
    return Response(render_template(template_name, **context), status, mimetype="text/html")
