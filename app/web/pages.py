"""The views that serve HTML pages, downloads and static files."""

from collections.abc import Mapping
from contextlib import nullcontext
from urllib.parse import quote, unquote

from flask import Blueprint, Response, abort, render_template, request, send_file

from app import limits, serializers
from app.models import Results
from app.request_schemas import PageRequest
from app.settings import SAMPLE_QUERIES, get_resource_path
from app.web import request_handling
from app.web.forms import CHOICE_LABELS, build_filter_chips, build_search_form
from app.web.results_view import ResultsView
from app.web.security import CACHED_COPY_CSP, CSP_HEADER, FILE_CSP
from app.web.sidebar_view import SidebarView
from app.web.state import get_app_state
from app.web.templating import render_page
from app.web.urls import ResultsUrlBuilder, build_query_string, get_request_params
from indexer.errors import NotFoundError
from indexer.ingest.readers import media_types
from indexer.search.ranking.rankers import RANKERS

blueprint = Blueprint("pages", __name__)

EMBED_SCRIPT_MAX_AGE_SECONDS = 3600
VERSIONED_ASSET_MAX_AGE_SECONDS = 365 * 24 * 3600
EXPENSIVE_CACHED_COPY_LENGTH = 500_000  # rendering a longer body or text is an expensive request
_CSS_CLASS_BY_KIND = {
    **dict.fromkeys(media_types.UNRENDERED_TEXT_KINDS, "plain"),
    **dict.fromkeys(media_types.SPREADSHEET_KINDS, "sheet"),
    **dict.fromkeys(media_types.MESSAGE_KINDS, "message"),
}
# Other kinds are downloaded, because a browser would run the scripts in an XML file that it displayed.
_INLINE_KINDS = frozenset((*serializers.DIRECT_FILE_LINK_KINDS, *media_types.IMAGE_KINDS))


@blueprint.get("/")
def show_home() -> Response:
    """Render the home page, with the topics of the whole collection."""
    state = get_app_state()
    summary = state.get_backend().summary
    source_locations = [entry.source.location for entry in summary.sources]
    is_sample_site = source_locations == [str(get_resource_path("crawl_data"))]
    view = None
    if summary.sources:
        results = request_handling.browse_collection(state, {})
        view = ResultsView.from_results(results, ResultsUrlBuilder(state.url_prefix, "/browse", {}, results))
    return render_page(
        "home.html",
        form=build_search_form("/search", get_request_params()),
        summary=summary,
        view=view,
        sample_queries=SAMPLE_QUERIES if is_sample_site else (),
    )


@blueprint.get("/search")
def show_search_results() -> Response:
    """Render the results of `q`. Without `q`, render the pages similar to `url`, a filtered list, or the home page."""
    has_query = bool(request.args.get("q", "").strip())
    if not has_query and "url" in request.args:
        return show_similar_pages()
    results = request_handling.run_search(get_app_state())
    if not (has_query or results.request.has_field_filters):
        return show_home()
    params = get_request_params()
    params.pop("url", None)
    return _render_results("/search", results, params)


@blueprint.get("/similar")
def show_similar_pages() -> Response:
    """Render the pages most similar to the page at `url`."""
    results = request_handling.run_search(get_app_state(), similar=True)
    return _render_results("/similar", results, get_request_params())


@blueprint.get("/browse")
def browse_collection() -> Response:
    """Render the topics of the whole collection, or one of them."""
    results = request_handling.browse_collection(get_app_state(), request.args)
    return _render_results("/browse", results, get_request_params())


def _render_results(path: str, results: Results, params: Mapping[str, str]) -> Response:
    """Render `results` as the page at the route `path` with the query parameters `params`."""
    state = get_app_state()
    is_browsing = path == "/browse"
    urls = ResultsUrlBuilder(state.url_prefix, path, params, results)
    view = ResultsView.from_results(results, urls)
    chips = build_filter_chips(state.url_prefix, path, urls.params)
    sidebar = None
    if results.hits.total_count or chips:
        sidebar = SidebarView.from_results(results, view.topics, urls, has_timeline=not is_browsing)
    return render_page(
        "results.html",
        form=build_search_form(path, urls.params),
        query=params.get("q", ""),
        results=results,
        view=view,
        sidebar=sidebar,
        chips=chips,
        urls=urls,
        is_browsing=is_browsing,
        ranker=RANKERS[results.request.rank],
        method_label=CHOICE_LABELS[results.request.cluster],
        max_exported_hits=min(limits.MAX_EXPORTED_HITS, state.get_backend().max_exported_hits),
    )


@blueprint.get("/search.csv")
@blueprint.get("/similar.csv")
def export_csv() -> Response:
    """Return the hits as a CSV download, whose filename indicates any truncation."""
    export = request_handling.run_export(get_app_state(), similar=request.path == "/similar.csv")
    stem = f"results-first-{export.row_count}-of-{export.hit_count}" if export.is_truncated else "results"
    headers = {"Content-Disposition": f"attachment; filename={stem}.csv"}
    # Without the byte order mark, Excel misreads UTF-8.
    return Response("\ufeff" + export.text, mimetype="text/csv", headers=headers)


@blueprint.get("/compare")
def show_comparison() -> Response:
    """Render the comparison of the clustering methods on the hits of `q`."""
    from app.web.charts import build_study_charts

    state = get_app_state()
    params = get_request_params()
    comparison = request_handling.run_comparison(state)

    def build_search_url(method: str) -> str:
        overrides = {"topic": "", "label": "", "all": "", "page": "", "cluster": method}
        return f"{state.url_prefix}/search?{build_query_string(params | overrides)}"

    return render_page(
        "compare.html",
        form=build_search_form("/compare", params),
        comparison=comparison,
        studies=build_study_charts(comparison["trials"]),
        build_search_url=build_search_url,
        chips=build_filter_chips(state.url_prefix, "/compare", params),
        method_labels=CHOICE_LABELS,
    )


@blueprint.get("/cached")
def show_cached_copy() -> Response:
    """Render the sanitized copy of the page at `url`, with the terms of `q` highlighted."""
    from app.web.cached_copy import render_cached_copy

    state = get_app_state()
    page_request = PageRequest.from_params(request.args)
    backend, stored_page = request_handling.load_stored_page(state, page_request.url)
    form = build_search_form("/search", get_request_params())
    propagated_params = [("q", page_request.q), *form.settings]
    url_suffix = "".join(f"&{name}={quote(value)}" for name, value in propagated_params if value)
    is_expensive = max(len(stored_page.body), len(stored_page.text)) > EXPENSIVE_CACHED_COPY_LENGTH
    with state.limit_expensive_requests() if is_expensive else nullcontext():
        cached_copy = render_cached_copy(backend, stored_page, page_request, state.url_prefix, url_suffix)
    response = render_page(
        "cached.html",
        form=form,
        stored_page=stored_page,
        cached_copy=cached_copy,
        url_suffix=url_suffix,
        css_class=_CSS_CLASS_BY_KIND.get(stored_page.page.kind, ""),
        is_downloadable=stored_page.page.kind not in serializers.KINDS_WITHOUT_DOWNLOAD,
    )
    response.headers[CSP_HEADER] = CACHED_COPY_CSP
    return response


@blueprint.get("/file")
def serve_stored_file() -> Response:
    """Return the original bytes of the file at `url`, with support for conditional and range requests."""
    _, stored_page = request_handling.load_stored_page(get_app_state(), PageRequest.from_params(request.args).url)
    page = stored_page.page
    if page.kind in serializers.KINDS_WITHOUT_DOWNLOAD:
        raise NotFoundError("url is not a file; open its cached copy instead")
    filename = unquote(page.url.rpartition("/")[2])
    if not media_types.detect_media_type_by_suffix(filename):
        filename = f"{filename}.{page.kind}"
    disposition = "inline" if page.kind in _INLINE_KINDS else "attachment"
    headers = {
        "Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(filename, safe='')}",
        CSP_HEADER: FILE_CSP,
    }
    response = Response(
        stored_page.body, content_type=media_types.detect_media_type_by_suffix(f".{page.kind}"), headers=headers
    )
    response.set_etag(page.digest)
    response.make_conditional(request, accept_ranges=True, complete_length=len(stored_page.body))
    return response


@blueprint.get("/status")
def show_status() -> Response:
    """Render the index's counts and sources."""
    status = request_handling.get_status(get_app_state())
    return render_page("status.html", form=build_search_form("/search", {}), status=status)


@blueprint.get("/help")
def show_help() -> Response:
    """Render the help on query syntax and topics."""
    return render_page("help.html", form=build_search_form("/search", {}))


@blueprint.get("/opensearch.xml")
def serve_opensearch_description() -> Response:
    """Return the OpenSearch description, with which a browser adds this site as a search engine."""
    base_url = get_app_state().settings.public_url or request.host_url
    description = render_template("opensearch.xml", base_url=base_url.rstrip("/"))
    return Response(description, mimetype="application/opensearchdescription+xml")


@blueprint.get("/embed.js")
def serve_embed_script() -> Response:
    """Return the script of the search dialog, at the unversioned URL that other sites load."""
    return send_file(get_app_state().asset_paths["embed.js"], max_age=EMBED_SCRIPT_MAX_AGE_SECONDS)


@blueprint.get("/static/<filename>")
def serve_asset(filename: str) -> Response:
    """Return a static file. It is cacheable only if the URL has the content hash `v`."""
    path = get_app_state().asset_paths.get(filename)
    if path is None:
        abort(404)
    return send_file(path, max_age=VERSIONED_ASSET_MAX_AGE_SECONDS if "v" in request.args else 0)
