"""WSGI middleware for Host validation, the URL prefix, CORS, basic authentication and security headers."""

import hmac
import json
import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.datastructures import Authorization

from app.settings import Settings

CSP_HEADER = "Content-Security-Policy"
_BASE_CSP = (
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'self'"
)
DEFAULT_CSP = f"{_BASE_CSP}; script-src 'self'; connect-src 'self'"
CACHED_COPY_CSP = f"{_BASE_CSP}; sandbox allow-same-origin allow-forms allow-popups allow-downloads"
# Browsers' PDF viewers do not start under a stricter policy.
FILE_CSP = "script-src 'none'; base-uri 'none'; frame-ancestors 'self'"
_SECURITY_HEADERS = (
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "same-origin"),
    ("X-DNS-Prefetch-Control", "off"),
)
_CORS_PATH_PREFIXES = ("/api/", "/embed.js")
# DNS rebinding can point an attacker's host name at this machine, but cannot forge `localhost` or an IP address.
_LOCALHOST_OR_IP_PATTERN = re.compile(
    r"(?:(?:[a-z0-9-]+\.)*localhost\.?|\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-f:.]+\])(?::\d+)?"
)


class SecurityMiddleware:
    """Rejects unauthorized requests before they reach a view, and adds security headers to every response."""

    def __init__(self, application: WSGIApplication, settings: Settings, routes: set[str]) -> None:
        """Wrap `application`, whose URL rules are `routes`."""
        self._application = application
        self._settings = settings
        self._routes = routes
        self._public_url = urlsplit(settings.public_url)
        self._path_prefix = unquote_to_bytes(settings.url_prefix).decode("latin-1")  # as WSGI encodes PATH_INFO
        self._allowed_origins = settings.allowed_origins

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Check the request's Host, Origin and password, in that order, and then call the application."""
        extra_headers = list(_SECURITY_HEADERS)

        def start_secure_response(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            if not any(name == CSP_HEADER for name, _ in headers):
                headers.append((CSP_HEADER, DEFAULT_CSP))
            return start_response(status, headers + extra_headers, exc_info)

        def reject_request(status: str, message: str, *headers: tuple[str, str]) -> list[bytes]:
            start_secure_response(status, [("Content-Type", "application/json"), *headers])
            return [json.dumps({"error": message}).encode()]

        host = environ.get("HTTP_HOST", "localhost").lower()
        if not self._is_allowed_host(host):
            message = "this Host is not served; behind a proxy, give the public address with --public-url"
            return reject_request("400 Bad Request", message)

        self._strip_path_prefix(environ)
        path = environ.get("PATH_INFO", "")
        if path.startswith(_CORS_PATH_PREFIXES):
            cors_headers = self._build_cors_headers(environ.get("HTTP_ORIGIN", ""))
            extra_headers += [("Vary", "Origin"), *cors_headers]
            if not cors_headers and self._is_cross_origin(environ, host):
                return reject_request("403 Forbidden", "this origin may not call the API; --allow-origin admits it")
            if cors_headers and environ["REQUEST_METHOD"] == "OPTIONS":  # a preflight request has no credentials
                preflight_headers = [("Access-Control-Allow-Headers", "Authorization, Content-Type")]
                start_secure_response("204 No Content", preflight_headers)
                return []

        if path != "/healthz" and not self._is_authenticated(environ):
            challenge = ("WWW-Authenticate", 'Basic realm="Search", charset="UTF-8"')
            return reject_request("401 Unauthorized", "this search needs its password", challenge)
        return self._application(environ, start_secure_response)

    def _is_allowed_host(self, host: str) -> bool:
        if self._settings.any_host or _LOCALHOST_OR_IP_PATTERN.fullmatch(host):
            return True
        return host.partition(":")[0] == self._public_url.hostname

    def _strip_path_prefix(self, environ: WSGIEnvironment) -> None:
        """Remove the URL prefix from PATH_INFO, unless the proxy has already removed it."""
        path = environ.get("PATH_INFO", "")
        if self._path_prefix and path not in self._routes and f"{path}/".startswith(f"{self._path_prefix}/"):
            environ["PATH_INFO"] = path.removeprefix(self._path_prefix) or "/"

    def _is_cross_origin(self, environ: WSGIEnvironment, host: str) -> bool:
        if "HTTP_ORIGIN" not in environ:
            return False
        if fetch_site := environ.get("HTTP_SEC_FETCH_SITE"):  # browsers omit this header over plain HTTP
            return fetch_site in ("same-site", "cross-site")
        origin_host = environ["HTTP_ORIGIN"].split("://")[-1]
        return origin_host not in (host, self._public_url.netloc.lower())

    def _build_cors_headers(self, origin: str) -> list[tuple[str, str]]:
        """Return the headers that let `origin` read the response, if it may. "*" does not allow credentials."""
        if origin != "*" and origin in self._allowed_origins:
            return [("Access-Control-Allow-Origin", origin), ("Access-Control-Allow-Credentials", "true")]
        if "*" in self._allowed_origins:
            return [("Access-Control-Allow-Origin", "*")]
        return []

    def _is_authenticated(self, environ: WSGIEnvironment) -> bool:
        if not self._settings.password:
            return True
        authorization = Authorization.from_header(environ.get("HTTP_AUTHORIZATION"))
        password = ""
        if authorization is not None and authorization.type == "basic":
            password = authorization.password or ""
        return hmac.compare_digest(password.encode(), os.fsencode(self._settings.password))
