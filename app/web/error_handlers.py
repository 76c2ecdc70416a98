"""The conversion of exceptions to error responses: JSON for the API, and an HTML page for other routes."""

from flask import Response, request
from werkzeug.exceptions import HTTPException

from app import limits
from app.request_schemas import CompareRequest
from app.web.api import make_json_response
from app.web.forms import build_search_form
from app.web.templating import render_page
from app.web.urls import get_request_params
from indexer.errors import InvalidRequestError, MicroGoogleError, NotFoundError

_HEADING_BY_STATUS = {400: "Check the settings", 404: "Not found", 503: "Search is not available"}
_DEFAULT_HEADING = "That did not work"
_MESSAGE_BY_STATUS = {
    404: "there is nothing at this address",
    413: f"the request is larger than the {limits.MAX_CLUSTER_BODY_BYTES // 2**20} MB limit",
    500: "something went wrong; the server's log has the details",
}


def handle_application_error(error: MicroGoogleError) -> Response:
    """Return status 400 for an invalid request, 404 for a missing resource, and 503 for any other `error`."""
    if isinstance(error, InvalidRequestError):
        return _make_error_response(400, error.public_message, error.parameter, error.requirement)
    status = 404 if isinstance(error, NotFoundError) else 503
    return _make_error_response(status, error.public_message)


def handle_http_error(error: HTTPException) -> Response:
    """Return the response for an `error` raised by Flask or werkzeug, preserving its Allow header."""
    status = error.code or 500
    response = _make_error_response(status, _MESSAGE_BY_STATUS.get(status, error.name.lower()))
    response.headers.extend((name, value) for name, value in error.get_headers() if name == "Allow")
    return response


def _make_error_response(status: int, message: str, invalid_parameter: str = "", requirement: str = "") -> Response:
    """Return an error response. `requirement` is the constraint that `invalid_parameter` violates, if any."""
    if request.path.startswith(("/api/", "/healthz")):
        return make_json_response({"error": message}, status)
    form_path = request.path if status == 400 and request.path in ("/similar", "/compare") else "/search"
    if invalid_parameter in CompareRequest.model_fields and invalid_parameter != "q":
        # Name the parameter by the label of its form control.
        message = f"{CompareRequest.model_fields[invalid_parameter].title} {requirement}"
    return render_page(
        "error.html",
        status,
        form=build_search_form(form_path, get_request_params(), invalid_parameter),
        heading=_HEADING_BY_STATUS.get(status, _DEFAULT_HEADING),
        message=message,
        query=request.args.get("q", ""),
        status_code=status,
    )
