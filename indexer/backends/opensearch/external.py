"""A read-only backend for an OpenSearch index that MicroGoogle did not build.

That index's own analyzers match the query. It has no links, dates or MicroGoogle terms, so this backend has none of the
optional capabilities.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from indexer.analysis import languages
from indexer.analysis.analyzer import Analyzer, get_analyzer, to_single_line, to_text_blocks
from indexer.analysis.duplicates import group_duplicates
from indexer.analysis.titles import SiteNames
from indexer.arrays import IntArray
from indexer.backends.base_backend import UNKNOWN_URL_MESSAGE, BaseBackend
from indexer.backends.opensearch.candidates import SAMPLE_NOTE, SAMPLE_SIZE, RemoteCandidates, check_paging_depth
from indexer.backends.opensearch.client import REQUEST_TIMEOUT_SECONDS, Json, OpenSearchClient, is_partial_response
from indexer.backends.opensearch.query_builder import (
    MATCH_ALL,
    MAX_SCORED_TERMS,
    Leaf,
    apply_rule_boosts,
    build_any_of,
    build_wildcard_query,
    escape_regexp,
    translate_filters,
    translate_node,
)
from indexer.errors import InvalidRequestError, MicroGoogleError, NotFoundError
from indexer.index.columns import Columns
from indexer.index.corpus import Corpus, build_segment
from indexer.index.segment import get_duplicate_signatures
from indexer.index.texts import InMemoryTexts
from indexer.ingest.sections import split_sections
from indexer.ingest.store.parsed_document import ParsedText
from indexer.ingest.summary import Summary
from indexer.models import Content, Page
from indexer.search.backend import Candidates, FacetCounts, RankingParams, RewrittenQuery, StoredPage, Window
from indexer.search.query import DateRange, FilterTerm, Node, Phrase, QueryTerm
from indexer.search.ranking.rankers import RANKERS
from indexer.urls import is_web_url

MAX_TEXT_LENGTH = 200_000  # characters of a hit that are analyzed
_MAX_URL_MATCHES = 100  # hits that are examined to find a document by its URL
_REFERENCE_SCORE = -1.0  # marks the page that a similarity search starts from; real scores are never negative

COSINE_NOTE = "On this index, cosines use the word counts of these hits alone, and order only them."


@dataclass(frozen=True)
class ExternalQueryConfig:
    """Tuning constants of the queries that are sent to an external index."""

    title_boost: int = 2
    tie_breaker: float = 0.5  # the weight of the lower-scoring of the title and text fields
    # The terms that `more_like_this` selects must occur this often in the page, and in this many pages.
    min_term_frequency: int = 1
    min_document_frequency: int = 2


EXTERNAL_QUERY = ExternalQueryConfig()


class FieldNames(NamedTuple):
    """The dotted paths of the three fields that make a page."""

    url: str
    title: str
    text: str


class _ScoredContent(NamedTuple):
    content: Content
    score: float


class ExternalBackend(BaseBackend):
    """A `Backend` for the index of `client`, with the fields that `fields_option`, the value of --fields, names."""

    max_exported_hits = 1000

    def __init__(self, client: OpenSearchClient, fields_option: str) -> None:
        super().__init__()
        self._client = client
        self._fields, language = _parse_fields_option(fields_option)
        self._url_keyword_field = self._find_url_keyword_field()  # empty if the URLs are not indexed as keywords
        self.analyzer = get_analyzer(language)
        response = client.request("GET", f"/{client.index_name}/_count", request_timeout=REQUEST_TIMEOUT_SECONDS)
        self.summary = Summary(time.time(), language, response["count"], link_count=0, sources=[], site_names=[])

    def retrieve(self, rewritten: RewrittenQuery, ranking: RankingParams, window: Window) -> Candidates:
        """Return the hits for `rewritten` that the index's own scores put in `window`."""
        condition = translate_filters([rewritten.condition, *rewritten.query.filters], self._translate_leaf)
        term_queries = [self._translate_leaf(scored.term) for scored in rewritten.scored_terms[:MAX_SCORED_TERMS]]
        query = apply_rule_boosts(
            {"bool": {"filter": condition, "should": term_queries}},
            self.rules,
            rewritten.pinned_urls,
            [translate_node(node, self._translate_leaf) for node in rewritten.query.filters],
            url_field=self._url_keyword_field,
            target_field=self._url_keyword_field,
        )
        return self._fetch_candidates(query, ranking, window)

    def retrieve_similar(
        self, url: str, filters: list[Node], ranking: RankingParams, window: Window
    ) -> tuple[Candidates, int]:
        """Return the hits of `more_like_this` for the page at `url`, and that page's doc_id."""
        reference = self._fetch_hit(url)
        more_like_this = {
            "fields": [self._fields.title, self._fields.text],
            "like": [{"_index": reference["_index"], "_id": reference["_id"]}],
            "min_term_freq": EXTERNAL_QUERY.min_term_frequency,
            "min_doc_freq": EXTERNAL_QUERY.min_document_frequency,
            "minimum_should_match": 1,
        }
        condition = translate_filters(filters, self._translate_leaf)
        query = {"bool": {"must": {"more_like_this": more_like_this}, "filter": condition}}
        candidates = self._fetch_candidates(query, ranking, window, reference)
        return candidates, candidates.get_reference_doc_id()

    def retrieve_all(self) -> Candidates:
        """Return the first SAMPLE_SIZE pages."""
        candidates = self._fetch_candidates(MATCH_ALL, RankingParams(), Window(0, SAMPLE_SIZE))
        if self.summary.page_count > SAMPLE_SIZE:
            candidates.notes.append(SAMPLE_NOTE)
        return candidates

    def get_page(self, url: str) -> Page:
        """Return the metadata of the page at `url`."""
        return self._parse_hit(self._fetch_hit(url)).page

    def get_stored_page(self, url: str) -> StoredPage:
        """Return the page at `url` with its whole text. It has no body and no links."""
        content = self._parse_hit(self._fetch_hit(url), max_length=None)
        return StoredPage(content.page, b"", content.sections, incoming_links=[], outgoing_links=[], link_counts=(0, 0))

    def _find_url_keyword_field(self) -> str:
        """Return the name of the URL's keyword field, or "". Raises MicroGoogleError if a named field is missing."""
        index_name = self._client.index_name
        capabilities = self._client.request(
            "GET", f"/{index_name}/_field_caps", fields="*", request_timeout=REQUEST_TIMEOUT_SECONDS
        )["fields"]
        for field in self._fields:
            if field not in capabilities:
                raise MicroGoogleError(f"the index {index_name} has no field {field}")
        for field in (self._fields.url, f"{self._fields.url}.keyword"):
            if "keyword" in capabilities.get(field, ()):
                return field
        return ""

    def _apply_rules(self) -> None:
        rules = self.rules
        if (rules.hide or rules.pins or rules.weights) and not self._url_keyword_field:
            raise MicroGoogleError("rules on URLs cannot work on this index, which has no keyword field for them")
        if rules.hide:
            self._client = self._client.with_exclusion(build_wildcard_query(self._url_keyword_field, rules.hide))
            response = self._client.search({"query": MATCH_ALL, "size": 0, "track_total_hits": True})
            self.summary = replace(self.summary, page_count=response["hits"]["total"]["value"])

    def _translate_leaf(self, node: Leaf) -> Json:
        if isinstance(node, DateRange):
            raise InvalidRequestError("after and before cannot filter this index, which has no dates")
        if isinstance(node, FilterTerm):
            return self._translate_filter_term(node)
        if isinstance(node, Phrase):
            return self._build_phrase_query(node.terms)
        query = self._build_phrase_query([node])
        if node.synonyms:
            return build_any_of([query, *map(self._translate_leaf, node.synonyms)])
        return query

    def _build_phrase_query(self, terms: Sequence[QueryTerm]) -> Json:
        if terms[0].in_title:
            fields = [self._fields.title]
        else:
            fields = [f"{self._fields.title}^{EXTERNAL_QUERY.title_boost}", self._fields.text]
        return {
            "multi_match": {
                "query": " ".join(term.text for term in terms),
                "type": "phrase_prefix" if terms[-1].is_prefix else "phrase",
                "fields": fields,
                "tie_breaker": EXTERNAL_QUERY.tie_breaker,
            }
        }

    def _translate_filter_term(self, term: FilterTerm) -> Json:
        """Return the query for a `site:` filter, whose value matches whole components of a URL's host or path."""
        name, _, value = term.name.partition(":")
        if name == "type":
            raise InvalidRequestError("type cannot filter this index, which has no file types")
        if not self._url_keyword_field:
            raise InvalidRequestError(f"{name} cannot filter this index, which has no keyword field for its URLs")
        site = escape_regexp(value.strip("/"))
        pattern = rf"([a-z]+://)?([^/]*[./])?{site}([:/?].*)?"
        return {"regexp": {self._url_keyword_field: {"value": pattern, "case_insensitive": True}}}

    def _fetch_candidates(
        self, query: Json, ranking: RankingParams, window: Window, reference: Json | None = None
    ) -> "ExternalCandidates":
        """Return the hits for `query` in `window`. The hit `reference` gets a doc_id without being a candidate."""
        ranker = RANKERS[ranking.name]
        if ranker.requires_links:
            raise InvalidRequestError.for_parameter(
                "rank", f"must be vector or cosine on this index: {ranking.name} needs links, and it has none"
            )
        if ranking.sort != "relevance":
            raise InvalidRequestError.for_parameter("sort", "must be relevance on this index, which has no dates")
        check_paging_depth(window)
        response = self._client.search(
            {
                "query": query,
                "from": window.start,
                "size": window.size,
                "track_total_hits": True,
                "_source": list(self._fields),
            }
        )
        hits = [_ScoredContent(self._parse_hit(hit), hit["_score"] or 0.0) for hit in response["hits"]["hits"]]
        if reference:
            hits.append(_ScoredContent(self._parse_hit(reference), _REFERENCE_SCORE))

        candidates = ExternalCandidates(hits, self.analyzer, response)
        candidates.skipped_count = window.start
        if ranker.uses_exact_terms:
            candidates.notes.append(COSINE_NOTE)
        return candidates

    def _fetch_hit(self, url: str) -> Json:
        """Return the hit for the document whose URL field is `url`, or which has no URL and has `url` as its id."""
        clauses: list[Json] = [{"ids": {"values": [url]}}]
        if self._fields.url != "_id":
            clauses.append({"match_phrase": {self._fields.url: url}})
        response = self._client.search({"query": build_any_of(clauses), "size": _MAX_URL_MATCHES})
        for hit in response["hits"]["hits"]:
            if self._parse_hit(hit).page.url == url:
                return dict(hit)
        raise NotFoundError(UNKNOWN_URL_MESSAGE)

    def _parse_hit(self, hit: Json, max_length: int | None = MAX_TEXT_LENGTH) -> Content:
        """Return the page of `hit`, with the first `max_length` characters of its text."""
        document = hit.get("_source", {}) | {"_id": hit["_id"]}
        urls = _get_field_values(document, self._fields.url)
        url = to_single_line(urls[0] if urls else hit["_id"])
        title = to_single_line(" ".join(_get_field_values(document, self._fields.title)))
        text = "\n".join(_get_field_values(document, self._fields.text))[:max_length]
        page = Page(url, title, title, url if is_web_url(url) else "", "record")
        return Content(page, split_sections(ParsedText(to_text_blocks(text.splitlines()))))


class ExternalCandidates(RemoteCandidates):
    """The hits of one response, analyzed into a corpus that has only their own statistics."""

    def __init__(self, hits: list[_ScoredContent], analyzer: Analyzer, response: Json) -> None:
        super().__init__()
        hits = sorted(hits, key=lambda hit: hit.content.page.url)
        contents = [hit.content for hit in hits]
        pages = [content.page for content in contents]
        site_names = SiteNames.from_titles([page.title for page in pages])
        for page in pages:
            page.short_title = site_names.strip_site_name(page.title)
        segment = build_segment(contents, analyzer)
        self._corpus = Corpus.from_segment(segment, InMemoryTexts.from_contents(contents))
        self._is_partial = is_partial_response(response)
        self._scores = np.array([hit.score for hit in hits])

        self.backend_scores = self._scores
        self.doc_ids = np.flatnonzero(self._scores >= 0)
        self.columns = Columns.from_pages(pages, group_duplicates(pages, *get_duplicate_signatures([segment])))
        duplicate_count = len(self.doc_ids) - len(set(self.columns.duplicate_group_ids[self.doc_ids]))
        hit_count = response["hits"]["total"]["value"] - duplicate_count
        self.facet_counts = FacetCounts(hit_count, roots={}, directories={}, kinds={}, fields={})

    def get_reference_doc_id(self) -> int:
        """Return the doc_id of the page that a similarity search started from."""
        return int(np.argmin(self._scores))

    def is_partial(self) -> bool:
        """Return whether the response was partial."""
        return self._is_partial

    def load_corpus(self, doc_ids: IntArray) -> tuple[Corpus, IntArray]:
        """Return the corpus of all the hits, and `doc_ids` unchanged."""
        return self._corpus, doc_ids

    def get_duplicate_urls(self, doc_id: int) -> list[str]:
        """Return the URLs of the other hits that are duplicates of page `doc_id`."""
        group_ids = self.columns.duplicate_group_ids
        members = self.doc_ids[group_ids[self.doc_ids] == group_ids[doc_id]]
        return [self._corpus.get_page(member).url for member in members.tolist() if member != doc_id]


def _parse_fields_option(option: str) -> tuple[FieldNames, str]:
    """Return the field names and the language in `option`, which has the form url=F,title=F,text=F[,language=L]."""
    values = {}
    for assignment in option.split(","):
        key, _, value = assignment.partition("=")
        values[key.strip()] = value.strip()
    language = languages.validate_language(values.pop("language", languages.DEFAULT_LANGUAGE))
    if values.keys() != set(FieldNames._fields) or not all(values.values()):
        raise InvalidRequestError("--fields must name three fields, as in url=link,title=heading,text=body")
    return FieldNames(**values), language


def _get_field_values(value: Any, path: str) -> list[str]:
    """Return the scalars at the dotted `path` in the JSON `value` as strings, flattening any nested lists."""
    if isinstance(value, list):
        strings = []
        for item in value:
            strings += _get_field_values(item, path)
        return strings
    if isinstance(value, dict):
        # A key can itself contain dots.
        key = path if path in value else path.partition(".")[0]
        return _get_field_values(value.get(key), path[len(key) + 1 :])
    if path or value is None:
        return []
    return [str(value)]
