"""Conversion of results and of an index's status to JSON, and the link that opens each hit."""

from collections.abc import Sequence
from datetime import UTC, datetime
from urllib.parse import quote

from app import response_schemas
from app.models import HitDetails, Results, load_hit_details
from app.request_schemas import SearchRequest
from app.topics.grouping import make_empty_clusters_json
from indexer.ingest.readers import media_types
from indexer.ingest.sources.source import Source
from indexer.ingest.summary import Summary
from indexer.models import Page
from indexer.search.hits import Explanation

# Hits of these kinds link to the original file, which renders better than the cached copy.
DIRECT_FILE_LINK_KINDS = ("pdf", "docx")
# Messages are included because the original file would expose an attachment that the rules hide.
KINDS_WITHOUT_DOWNLOAD = frozenset(
    ("html", "md", "record", *media_types.UNRENDERED_TEXT_KINDS, *media_types.MESSAGE_KINDS)
)
FIRST_MATCH_ANCHOR = "mg-match"  # the id of the first match in a cached copy
MAX_SERIALIZED_HITS = 1000
_SAFE_ANCHOR_CHARACTERS = "=:/@!$&'()*+,;"


def build_page_link(
    page: Page, url_prefix: str = "", anchor: str = "", cached_copy_params: str = "", *, opens_at_match: bool = True
) -> str:
    """Return the web address of `page`, or else its URL in the app, with `anchor` as the fragment.

    `cached_copy_params`, such as `&q=java&k=3`, are appended to the URL of a cached copy. With `opens_at_match`, a
    cached copy that has no `anchor` opens at its first match, and a spreadsheet at its best row.
    """
    if page.kind == "record":
        anchor = ""  # a record's anchor only separates its fields from its text
    if page.public_url:
        link = page.public_url
    elif page.kind in DIRECT_FILE_LINK_KINDS:
        link = f"{url_prefix}/file?url={quote(page.url)}"
    else:
        link = f"{url_prefix}/cached?url={quote(page.url)}{cached_copy_params}"
        has_query = cached_copy_params.startswith("&q=")
        if opens_at_match and has_query and (not anchor or page.kind in media_types.SPREADSHEET_KINDS):
            anchor = FIRST_MATCH_ANCHOR
    if anchor and "#" not in link:
        return f"{link}#{quote(anchor, _SAFE_ANCHOR_CHARACTERS)}"
    return link


def serialize_results(results: Results, url_prefix: str = "") -> response_schemas.Search:
    """Return `results` as the JSON of a search. Links in the app start with `url_prefix`."""
    hit_indices = _select_serialized_hits(results)
    hits_json = _serialize_hits(results, hit_indices, url_prefix)
    grouping = results.drilldown.grouping
    clusters_json = grouping.to_json(hit_indices) if grouping else make_empty_clusters_json()
    filters_json = {}
    for name, counts in results.facets.items():
        filters_json[name] = {value: count for value, count in counts.items() if count is not None}
    notes = list(results.notes)
    interpretation = results.hits.matches.query.interpretation
    if interpretation:
        notes.append(f"{interpretation.note} {interpretation.alternative}")
    reference_url = results.reference_page.url if results.reference_page else ""
    return {
        "query": results.request.q if isinstance(results.request, SearchRequest) else reference_url,
        "total": results.hits.total_count,
        "took_ms": round(results.took_ms, 2),
        "suggestion": results.suggested_query,
        "corrected": results.corrected_query,
        "hits": hits_json,
        "clusters": clusters_json["clusters"],
        "quality": clusters_json["quality"],
        "filters": filters_json,
        "notes": notes,
        "alternative": interpretation.alternative if interpretation else None,
        "partial": results.hits.is_partial(),
    }


def _select_serialized_hits(results: Results) -> list[int]:
    """Return the sorted indices of the hits that the JSON lists.

    A topic of a whole collection may have more than MAX_SERIALIZED_HITS. The list then starts at the requested page.
    """
    if len(results.hits) <= MAX_SERIALIZED_HITS:
        return list(range(len(results.hits)))
    start = (results.request.page - 1) * results.request.per_page
    return sorted(results.drilldown.get_list_order()[start : start + MAX_SERIALIZED_HITS])


def _serialize_hits(results: Results, hit_indices: Sequence[int], url_prefix: str) -> list[response_schemas.Hit]:
    hits = results.hits.take(hit_indices)
    pageranks = hits.get_pageranks(results.request.damping).tolist()
    return [
        _serialize_hit(results, details, pagerank, url_prefix)
        for details, pagerank in zip(load_hit_details(hits), pageranks, strict=True)
    ]


def _serialize_hit(results: Results, details: HitDetails, pagerank: float, url_prefix: str) -> response_schemas.Hit:
    """Return one hit's JSON. Only a displayed hit has a snippet and an explanation."""
    request = results.request
    hit = details.hit
    page = details.page
    snippet = results.snippets.get(hit.doc_id)
    cached_copy_params = ""
    if isinstance(request, SearchRequest) and request.q and page.kind in media_types.SPREADSHEET_KINDS:
        # A spreadsheet opens at its matching row, which only the query determines.
        cached_copy_params = f"&q={quote(results.corrected_query or request.q)}"
    hit_json: response_schemas.Hit = {
        "url": page.url,
        "title": page.title,
        "short_title": page.short_title,
        "score": hit.score,
        "cosine": details.cosine,
        "pagerank": pagerank,
        "snippet": snippet.text if snippet else None,
        "duplicates": details.duplicate_urls,
        "link": build_page_link(page, url_prefix, details.best_section.anchor, cached_copy_params),
        "section": details.best_section.heading,
        "sections": [
            {"heading": section.heading or "", "link": build_page_link(page, url_prefix, section.anchor)}
            for section in details.other_sections
        ],
        "by_meaning": details.is_semantic_only,
        "pinned": hit.is_pinned,
        "date": page.date or None,
        "fields": serialize_fields(page),
    }
    if request.explain and snippet:
        hit_json["explanation"] = list(map(_serialize_explanation, results.hits.explain_score(hit.doc_id)))
    return hit_json


def _serialize_explanation(explanation: Explanation) -> response_schemas.ScorePart:
    return {"name": explanation.name, "share": explanation.contribution, "tf": explanation.tf, "idf": explanation.idf}


def serialize_fields(page: Page) -> dict[str, str]:
    """Return the fields of `page`, each with its values joined into one string."""
    return {name: "; ".join(values) for name, values in page.fields.items()}


def serialize_status(summary: Summary, sources: list[Source]) -> response_schemas.Status:
    """Return the public status of an index. It names no path on the server and no skipped file."""
    error_messages = {
        source.label: source.public_error_message or "the run failed" for source in sources if source.error_message
    }
    return {
        "pages": summary.page_count,
        "links": summary.link_count,
        "language": summary.language,
        "built": datetime.fromtimestamp(summary.built_at, UTC).isoformat(timespec="seconds"),
        "size_bytes": summary.size_bytes,
        "sources": [
            {
                "name": source_summary.source.label,
                "pages": source_summary.page_count,
                "skipped": source_summary.skipped_counts,
                "failure": error_messages.get(source_summary.source.label),
            }
            for source_summary in summary.sources
        ],
    }
