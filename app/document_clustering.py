"""Clustering of the documents in a request into topics, with no index."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from app import limits, response_schemas
from app.request_schemas import ClusterRequest
from app.topics.features import TopicContext, build_document_set
from app.topics.grouping import (
    Grouping,
    build_topics,
    check_clustering_cost,
    make_clustering_params,
    make_empty_clusters_json,
)
from clustering.api import cluster_and_label
from clustering.auto import MIN_DOCUMENTS
from clustering.base import Partition
from clustering.cost import compute_clustering_work
from clustering.metrics import ClusterMetrics
from indexer.analysis import languages
from indexer.analysis.analyzer import Analyzer, get_analyzer, to_single_line, to_text_blocks
from indexer.analysis.duplicates import group_duplicates
from indexer.analysis.embedding_inputs import MAX_SECTION_INPUT_LENGTH, build_embedding_inputs
from indexer.analysis.encoder import Encoder
from indexer.analysis.language_detection import detect_text_language
from indexer.analysis.titles import SiteNames
from indexer.arrays import FloatArray, IntArray
from indexer.index.corpus import CachedTextReader, Corpus, build_segment
from indexer.index.segment import get_duplicate_signatures
from indexer.index.texts import InMemoryTexts
from indexer.ingest.boilerplate import classify_blocks
from indexer.ingest.sections import split_sections
from indexer.ingest.store.parsed_document import Outline, ParsedText
from indexer.ingest.summary import NO_MODEL, select_model_name
from indexer.limits import MAX_TITLE_LENGTH
from indexer.models import Content, Page
from indexer.search.backend import ScoredTerm
from indexer.search.highlighter import Highlighter
from indexer.search.hit_features import HitSet
from indexer.search.matcher import find_term_matches
from indexer.search.query import Query, analyze_terms
from indexer.search.ranking.sections import SectionScorer
from indexer.search.rules import NO_RULES, Rules
from indexer.workers import get_cpu_count

LANGUAGE_SAMPLE_DOCUMENTS = 12
LANGUAGE_SAMPLE_LENGTH = 100  # in characters, from each document

EncoderLoader = Callable[[str], Encoder | None]


class _Document(NamedTuple):
    """A document of the request, with its text split into blocks."""

    title: str
    blocks: list[str]


def cluster_request_documents(
    request: ClusterRequest,
    model_name: str | None,
    load_encoder: EncoderLoader,
    rules: Rules = NO_RULES,
    *,
    enforce_cost_limit: bool = False,
) -> response_schemas.Clusters:
    """Cluster and label `request.documents`.

    `model_name` names an embedding model, or is None for the default. `load_encoder` returns None if that model is
    unavailable. With `enforce_cost_limit`, as for a web request, parameters that would be slow are rejected.
    """
    language = languages.validate_language(request.language) if request.language else None
    if not request.documents or request.cluster == "none":
        return make_empty_clusters_json()
    params = make_clustering_params(request)
    if enforce_cost_limit and params.method != "auto":
        work = compute_clustering_work(len(request.documents), params)
        check_clustering_cost(work, params, "the number of documents")

    documents = _read_documents(request)
    site_names = SiteNames.from_titles([document.title for document in documents])
    # The documents are sorted, so that their order in the request cannot change the result.
    sort_order = sorted(range(len(documents)), key=documents.__getitem__)
    documents = [documents[index] for index in sort_order]
    analyzer = get_analyzer(language or _detect_language(documents))
    corpus, representative_ids = _build_corpus(documents, site_names, analyzer)
    distinct_ids = np.flatnonzero(representative_ids == np.arange(len(documents)))

    model_name = select_model_name(analyzer.language, model_name)
    runs_auto = params.method == "auto" or params.n_clusters is None  # `auto` selects K if it is not given
    can_embed = MIN_DOCUMENTS <= len(distinct_ids) <= limits.MAX_CLUSTER_EMBEDDED_DOCUMENTS
    encoder = None
    if request.meaning and model_name != NO_MODEL and runs_auto and can_embed:
        encoder = load_encoder(model_name)

    query = Query(analyze_terms(to_single_line(request.query), analyzer))
    scoring_terms = list(query.get_scoring_terms().values())
    context = TopicContext.from_query(analyzer, site_names.names, query.terms, scoring_terms, rules)
    hit_set = _build_hit_set(corpus, distinct_ids, query, analyzer, encoder)
    distinct_partition, labels = cluster_and_label(build_document_set(hit_set, context, params), params)

    # Each duplicate joins its representative's cluster, and the documents return to the request's order.
    doc_ids = np.array(sort_order).argsort()
    assignments = distinct_partition.assignments[distinct_ids.searchsorted(representative_ids)][doc_ids]
    partition = Partition(assignments, distinct_partition.n_clusters, distinct_partition.n_iter)
    topics = build_topics(partition, labels, largest_first=True)
    grouping = Grouping(ClusterMetrics.from_vectors(corpus.tfidf_matrix[doc_ids], partition), topics)
    if request.order == "centroid":
        grouping.sort_members_by_centroid()
    return grouping.to_json()


def _read_documents(request: ClusterRequest) -> list[_Document]:
    """Return the documents of `request`, truncated to the size limits and split into blocks."""
    texts = []
    for document in request.documents:
        title = to_single_line((document.title or "")[:MAX_TITLE_LENGTH])
        texts.append(f"{title}\n{document.text or ''}")
    documents = []
    for text in _truncate_texts(texts, limits.MAX_CLUSTER_ANALYZED_BYTES):
        title, _, body = text.partition("\n")
        documents.append(_Document(title, to_text_blocks(body.splitlines())))
    return documents


def _truncate_texts(texts: list[str], max_total_bytes: int) -> list[str]:
    """Truncate the longest of `texts` to a common size, so that together they have at most `max_total_bytes`."""
    encoded_texts = [text.encode(errors="ignore") for text in texts]
    remaining_bytes = max_total_bytes
    for index, size in enumerate(sorted(map(len, encoded_texts))):
        max_size = remaining_bytes // (len(texts) - index)
        if size > max_size:
            return [encoded[:max_size].decode(errors="ignore") for encoded in encoded_texts]
        remaining_bytes -= size
    return texts


def _detect_language(documents: list[_Document]) -> str:
    """Return the language of the first blocks of an even sample of `documents`."""
    step = len(documents) // LANGUAGE_SAMPLE_DOCUMENTS + 1
    samples = [document.blocks[0][:LANGUAGE_SAMPLE_LENGTH] for document in documents[::step] if document.blocks]
    return detect_text_language(" ".join(samples)) or languages.DEFAULT_LANGUAGE


def _build_corpus(documents: list[_Document], site_names: SiteNames, analyzer: Analyzer) -> tuple[Corpus, IntArray]:
    """Return an in-memory corpus of `documents`, and for each the doc_id of the first of its group of duplicates."""
    titles = [site_names.strip_site_name(document.title) for document in documents]
    outlines = [Outline.from_blocks("", document.blocks) for document in documents]
    block_roles = classify_blocks([""] * len(documents), outlines, titles)
    # The kind "html" enables near-duplicate detection. Duplicates share a cluster, and none is omitted.
    pages = [Page("", "", title, "", "html") for title in titles]
    contents = [
        Content(page, split_sections(ParsedText(document.blocks), roles))
        for page, document, roles in zip(pages, documents, block_roles, strict=False)
    ]
    segment = build_segment(contents, analyzer)
    corpus = Corpus.from_segment(segment, InMemoryTexts.from_contents(contents))
    return corpus, group_duplicates(pages, *get_duplicate_signatures([segment]), requires_duplicate_hint=False)


def _build_hit_set(
    corpus: Corpus, doc_ids: IntArray, query: Query, analyzer: Analyzer, encoder: Encoder | None
) -> HitSet:
    """Return the documents `doc_ids` as hits with equal scores, each with the section that best matches `query`."""
    scored_terms = [ScoredTerm(term, position, 1, None) for position, term in query.get_scoring_terms().items()]
    term_matches = find_term_matches(scored_terms, corpus)
    best_sections = SectionScorer(corpus, query, term_matches).score_first_phase().find_best_sections(doc_ids)
    section_ids = np.array([sections[0] for sections in best_sections])
    get_embeddings = partial(_encode_sections, corpus, encoder) if encoder else None
    highlighter = Highlighter([matches.term for matches in term_matches], analyzer)
    scores = np.ones(len(doc_ids))
    return HitSet(corpus, doc_ids, section_ids, scores, get_embeddings, CachedTextReader(corpus), highlighter)


def _encode_sections(corpus: Corpus, encoder: Encoder, section_ids: IntArray) -> FloatArray:
    """Return the embeddings of `section_ids`, of shape (len(section_ids), dimensions)."""
    texts = []
    for section_id in section_ids:
        content = Content(corpus.get_page(corpus.section_doc_ids[section_id]), [corpus.get_section(section_id)])
        texts.append(next(build_embedding_inputs(content))[:MAX_SECTION_INPUT_LENGTH])
    with ThreadPoolExecutor(get_cpu_count()) as executor:
        return np.array(list(executor.map(encoder.encode, texts)))
