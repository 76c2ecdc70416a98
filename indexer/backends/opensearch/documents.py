"""The mapping of the index of pages, and the conversion of pages to its documents.

MicroGoogle analyzes the text into terms. OpenSearch's analyzer only splits it into those terms.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from indexer.analysis import languages
from indexer.analysis.analyzer import Analyzer, get_analyzer
from indexer.analysis.batch import AnalyzedBatch
from indexer.analysis.fields import iter_facet_values
from indexer.analysis.phrases import hash_heading_phrases
from indexer.backends.opensearch.client import Json
from indexer.backends.opensearch.encoding import ID_LENGTH, compress_field, compute_id, pack_field
from indexer.dates import get_first_day_number, get_last_day_number
from indexer.index import INDEX_FORMAT
from indexer.index.analyzed_pages import AnalyzedPage, split_segment
from indexer.index.corpus import build_segment, build_segment_from_batch
from indexer.index.postings import iter_section_aliases, list_tags
from indexer.index.segment import Segment, get_duplicate_signatures
from indexer.index.statistics import build_page_term_matrix
from indexer.index.weights import BM25_B
from indexer.ingest.source_planner import PlannedPage
from indexer.models import Content, Page, Section
from indexer.search.ranking.config import SCORING

PAGE_SETTINGS = {
    "analysis": {
        # A word's terms are joined by "|", and this filter emits them all at the word's position.
        "filter": {"parts": {"type": "pattern_capture", "patterns": ["([^|]+)"], "preserve_original": False}},
        "analyzer": {"terms": {"tokenizer": "spaces", "filter": ["parts"]}},
        "tokenizer": {"spaces": {"type": "whitespace", "max_token_length": 4096}},
    },
    "similarity": {"default": {"type": "BM25", "k1": SCORING.bm25_k1, "b": BM25_B}},
}

_TEXT = {"type": "text", "analyzer": "terms"}
_KEYWORD = {"type": "keyword"}
# Never sorted or aggregated. 8,000 characters fit in Lucene's limit of 32,766 bytes for a term.
_FILTER_KEYWORD = {"type": "keyword", "doc_values": False, "ignore_above": 8000}

# The field names are a stored format. These fields are also in `_source`, and are not indexed:
#   page         the packed Page
#   text         the packed Content
#   analysed     the compressed AnalyzedPage
#   tallies      the packed PageStatistics
#   vectors      the packed PageEmbeddings
#   fingerprint  the result of `compute_fingerprint`
#   ties         a hash of links, link_keys, group and copied
PAGE_MAPPING = {
    "dynamic": False,
    "properties": {
        "content": _TEXT,  # the title and the body
        "title": _TEXT,
        "anchors": _TEXT,  # the anchor texts of incoming links
        "url": _KEYWORD,
        "id": _KEYWORD,  # a sortable copy of `_id`
        "root": _KEYWORD,
        "section": _KEYWORD,  # the page's directory
        "kind": _KEYWORD,
        "facets": _KEYWORD,  # each is a facet's name, a newline and its value
        "group": _KEYWORD,  # the id of the page that represents its group of duplicates
        "links": _KEYWORD,  # the ids of the pages that it links to
        "spellings": _KEYWORD,  # each is a normalized token, a space and its term
        "encoded_by": _KEYWORD,  # the digest of the model, if every section has an embedding
        "source": _KEYWORD,
        "rule_targets": _KEYWORD,
        "tags": _FILTER_KEYWORD,  # the filter terms
        "link_keys": _FILTER_KEYWORD,  # the hashes of the addresses by which links reach it
        "words": _FILTER_KEYWORD,  # the normalized tokens, for spelling correction
        "aliases": _FILTER_KEYWORD,
        "pagerank": {"type": "double"},
        "norm": {"type": "double"},  # the length of its TF-IDF vector
        "copied": {"type": "boolean"},  # whether it has duplicates
        "date": {"type": "integer"},  # the first and last day that its date covers
        "last_date": {"type": "integer"},
    },
}


class PageStatistics(msgspec.Struct, array_like=True):
    """One page's contribution to the collection's statistics and to duplicate detection."""

    term_hashes: bytes  # uint64, shape (distinct_term_count,)
    term_frequencies: bytes  # int32, shape (distinct_term_count,)
    title_length: int
    content_hash: int
    minhash_sketch: bytes  # uint32, shape (sketch_size,)
    word_count: int
    heading_phrase_hashes: bytes  # uint32, shape (phrase_count,)


class DocumentJob(NamedTuple):
    """The input of `build_documents`."""

    language: str
    pages: list[tuple[PlannedPage, bytes]]  # each with its compressed text


class PageIds:
    """Maps between a plan's doc_ids and OpenSearch document ids, in far less memory than a list and a dict."""

    def __init__(self, pages: Sequence[PlannedPage]) -> None:
        self._ids = np.fromiter(map(compute_page_id, pages), f"S{ID_LENGTH}", len(pages))
        self._sort_order = self._ids.argsort()

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[str]:
        return (self[doc_id] for doc_id in range(len(self)))

    def __getitem__(self, doc_id: int) -> str:
        return str(self._ids[doc_id], "ascii")

    def find_doc_id(self, page_id: str) -> int | None:
        """Return the doc_id of the page whose document id is `page_id`, or None if the plan has no such page."""
        index = self._ids.searchsorted(page_id.encode()[:ID_LENGTH], sorter=self._sort_order)
        if index == len(self):
            return None
        doc_id = int(self._sort_order[index])
        return doc_id if self[doc_id] == page_id else None


def compute_page_id(planned_page: PlannedPage) -> str:
    """Return a page's document id. It includes the source, so that two sources never overwrite each other's pages."""
    return compute_id(planned_page.page.source, planned_page.key)


def compute_fingerprint(planned_page: PlannedPage, language: str) -> str:
    """Return a string that changes whenever the page's document must be sent again."""
    return f"{INDEX_FORMAT} {planned_page.compute_fingerprint(language)}"


def build_documents(job: DocumentJob) -> list[Json]:
    """Analyze the pages of `job` and return their documents. This runs in a worker process."""
    analyzer = get_analyzer(job.language)
    contents = [planned_page.build_content(text) for planned_page, text in job.pages]
    batch = AnalyzedBatch.from_contents(contents, analyzer)
    segment = build_segment_from_batch(batch, analyzer)
    formatter = _TermFormatter(batch)
    statistics = _compute_page_statistics(segment, contents, analyzer)

    documents = []
    for index, analyzed_page in enumerate(split_segment(segment)):
        planned_page, _ = job.pages[index]
        content = contents[index]
        page_id = compute_page_id(planned_page)
        documents.append(
            {
                "id": page_id,
                "fingerprint": compute_fingerprint(planned_page, job.language),
                "tallies": pack_field(statistics[index]),
                "tags": list_tags(content),
                "encoded_by": "",
                **_build_metadata_fields(planned_page.page),
                **_build_text_fields(content, analyzed_page),
                **formatter.build_term_fields(index, segment.layout.page_title_word_counts[index]),
                **_build_anchor_and_alias_fields(planned_page, content, batch.analyzers[index]),
                # The publisher sets these four once it has the whole collection.
                "group": page_id,
                "copied": False,
                "pagerank": 0,
                "norm": 0,
            }
        )
    return documents


def build_placeholder_fields(page: Page) -> Json:
    """Return the text fields of an empty page, for a candidate whose document a concurrent build has deleted."""
    content = Content(page, [Section("")])
    (analyzed_page,) = split_segment(build_segment([content], get_analyzer(languages.DEFAULT_LANGUAGE)))
    return _build_text_fields(content, analyzed_page)


class _TermFormatter:
    """Formats the words of a batch as the strings that OpenSearch indexes."""

    def __init__(self, batch: AnalyzedBatch) -> None:
        self._tokens = batch.tokens
        lexicon = batch.tokens.lexicon
        self._normalized_tokens = list(lexicon.normalized_tokens)
        self._token_terms = [lexicon.terms[term_id] for term_id in lexicon.token_term_ids.tolist()]
        # By word id: the ids of the word's own token and of its parts' tokens, and their terms joined by "|".
        self._word_token_ids = [range(start, end) for start, end in pairwise(lexicon.token_offsets.tolist())]
        self._word_terms = ["|".join(self._token_terms[ids.start : ids.stop]) for ids in self._word_token_ids]

    def build_term_fields(self, page_index: int, title_word_count: int) -> Json:
        """Return the fields that are made from the words of the batch's page `page_index`."""
        start, end = self._tokens.text_offsets[page_index : page_index + 2]
        word_ids = self._tokens.word_ids[start:end].tolist()
        word_terms = self._word_terms
        title = " ".join([word_terms[word_id] for word_id in word_ids[:title_word_count]])
        body = " ".join([word_terms[word_id] for word_id in word_ids[title_word_count:]])

        terms_by_token = {}
        for word_id in set(word_ids):
            for token_id in self._word_token_ids[word_id]:
                terms_by_token[self._normalized_tokens[token_id]] = self._token_terms[token_id]
        return {
            "title": title,
            "content": [title, body],
            "spellings": [f"{token} {term}" for token, term in terms_by_token.items()],
            "words": list(terms_by_token),
        }


def _build_metadata_fields(page: Page) -> Json:
    return {
        "source": page.source,
        "url": page.url,
        "page": pack_field(page),
        "rule_targets": page.rule_targets,
        "root": page.root,
        "section": page.directory,
        "kind": page.kind,
        "facets": [f"{name}\n{value}" for name, value in iter_facet_values(page)],
        # Day number 0 means that the page has no date.
        "date": get_first_day_number(page.date) or None,
        "last_date": get_last_day_number(page.date) or None,
    }


def _build_text_fields(content: Content, analyzed_page: AnalyzedPage) -> Json:
    """Return the fields from which a search builds its corpus."""
    return {"text": pack_field(content), "analysed": compress_field(analyzed_page.to_bytes())}


def _build_anchor_and_alias_fields(planned_page: PlannedPage, content: Content, analyzer: Analyzer) -> Json:
    aliases: set[str] = set()
    for tokens in iter_section_aliases(content):
        aliases.update(analyzer.stem_tokens(tokens))
    anchors = [" ".join(analyzer.extract_terms(text)) for text in planned_page.link_texts]
    return {"anchors": anchors, "aliases": sorted(aliases)}


def _compute_page_statistics(segment: Segment, contents: Sequence[Content], analyzer: Analyzer) -> list[PageStatistics]:
    """Return the statistics of each of `contents`, which are the pages of `segment`."""
    fields = segment.term_counts.fields
    vocabulary = fields.content.term_hashes
    term_counts = build_page_term_matrix([segment], [fields.content], vocabulary)
    title_lengths = build_page_term_matrix([segment], [fields.title], vocabulary).sum(axis=1)
    content_hashes, sketches, word_counts = get_duplicate_signatures([segment])

    statistics = []
    for index, (start, end) in enumerate(pairwise(term_counts.indptr)):
        statistics.append(
            PageStatistics(
                term_hashes=vocabulary[term_counts.indices[start:end]].tobytes(),
                term_frequencies=term_counts.data[start:end].astype(np.int32).tobytes(),
                title_length=int(title_lengths[index]),
                content_hash=int(content_hashes[index]),
                minhash_sketch=bytes(sketches[index]),
                word_count=int(word_counts[index]),
                heading_phrase_hashes=hash_heading_phrases([contents[index]], analyzer).tobytes(),
            )
        )
    return statistics
