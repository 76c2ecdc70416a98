"""The Flask application factory."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flask import Flask
from jinja2 import TemplateError, TemplateSyntaxError
from threadpoolctl import threadpool_limits
from werkzeug.exceptions import HTTPException

from app import limits
from app.periodic_refresh import start_periodic_refresh
from app.settings import Settings
from app.web import api, pages
from app.web.error_handlers import handle_application_error, handle_http_error
from app.web.security import SecurityMiddleware
from app.web.state import EXTENSION_NAME, AppState
from app.web.templating import configure_templates
from indexer.errors import MicroGoogleError
from indexer.search.semantic import load_index_encoder

logger = logging.getLogger(__name__)

# Requested at startup to render a theme's templates. The last one renders the error page.
_THEME_CHECK_PATHS = ("/help", "/", "/search?q=1", "/status", "/nowhere")


def build_app(config: Mapping[str, Any]) -> Flask:
    """Return the application for `config`. Raises MicroGoogleError if a setting or the theme is invalid."""
    settings = Settings.from_config(config)
    state = AppState(settings)

    application = Flask("app", static_folder=None)  # the name makes Flask log to the `app` logger
    # The extra byte lets the view detect that a chunked body exceeds the limit.
    application.config.update(config, MAX_CONTENT_LENGTH=limits.MAX_CLUSTER_BODY_BYTES + 1)
    application.url_map.merge_slashes = False
    application.extensions[EXTENSION_NAME] = state
    configure_templates(application, settings, state.asset_paths)
    application.register_blueprint(pages.blueprint)
    application.register_blueprint(api.blueprint)
    application.register_error_handler(MicroGoogleError, handle_application_error)
    application.register_error_handler(HTTPException, handle_http_error)
    routes = {rule.rule for rule in application.url_map.iter_rules()}
    application.wsgi_app = SecurityMiddleware(application.wsgi_app, settings, routes)  # type: ignore[method-assign]

    _preload_dependencies(state)
    # A query's matrices are too small to benefit from BLAS threads, which would contend with other requests.
    threadpool_limits(1, "blas")
    if settings.theme:
        _validate_theme(application, state)
    application.jinja_env.get_template("results.html")  # compiled now, and not during the first search
    if settings.every:
        start_periodic_refresh(settings.index, settings.refresh_interval_seconds)
    return application


def _preload_dependencies(state: AppState) -> None:
    """Load SciPy, the index and its encoder, so that the first request does not wait for them."""
    import scipy.sparse.linalg  # noqa: F401

    try:
        if model := state.index.get_backend().summary.model:
            load_index_encoder(model)
    except MicroGoogleError as error:
        logger.debug("cannot preload the index and its encoder: %s", error)


def _validate_theme(application: Flask, state: AppState) -> None:
    """Compile and render the theme's templates, so that an error in one fails at startup and not in each request."""
    template_names = [path.name for path in Path(state.settings.theme, "templates").glob("*.html")]
    if not template_names:
        return
    search_log = state.search_log
    state.search_log = None  # these requests must not be logged as visitors' searches
    try:
        for template_name in template_names:
            application.jinja_env.get_template(template_name)
        for path in _THEME_CHECK_PATHS:
            with application.test_request_context(path):
                application.full_dispatch_request()
    except TemplateError as error:
        location = f" ({error.name}, line {error.lineno})" if isinstance(error, TemplateSyntaxError) else ""
        raise MicroGoogleError(f"a template of the theme is broken{location}: {error}") from None
    finally:
        state.search_log = search_log
