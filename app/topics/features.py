"""Conversion of a query and its hits into the input of the clustering package."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial

from clustering.api import DocumentSet, is_fitted_to_labels
from clustering.base import ClusteringParams
from clustering.labeling.candidates import PhraseTable
from clustering.labeling.filters import LabelContext, TermSet
from clustering.similarity import ClusteringFeatures
from indexer.analysis.analyzer import Analyzer, strip_language_prefix
from indexer.search.excerpts import Excerpts
from indexer.search.hit_features import HitSet
from indexer.search.keyphrases import KeyphraseExtractor
from indexer.search.query import QueryTerm, analyze_terms
from indexer.search.rules import NO_RULES, Rules

MAX_SITE_NAMES = 8  # the names in an archive of many sites would together exclude nearly every phrase
# A longer query describes its subject with many terms, any of which can be the best label for a topic.
MAX_CONTEXT_QUERY_TERMS = 8
_NAME_CACHE_SIZE = 256


@dataclass(frozen=True)
class TopicContext:
    """The terms and names that all the hits share, which are excluded from clustering features and from labels.

    Attributes:
        analyzer: The collection's analyzer.
        query_terms: The distinct query terms that are scored.
        label_context: The terms and names that restrict the choice of labels.
        rules: The rules file, which can hide chapters.
    """

    analyzer: Analyzer
    query_terms: Sequence[QueryTerm]
    label_context: LabelContext
    rules: Rules = NO_RULES

    @classmethod
    def from_query(
        cls,
        analyzer: Analyzer,
        site_names: Sequence[str],
        original_terms: Sequence[QueryTerm] = (),
        scored_terms: Sequence[QueryTerm] = (),
        rules: Rules = NO_RULES,
    ) -> "TopicContext":
        """Build the context of a query.

        `original_terms` are the terms as typed. `scored_terms` are those that rank, with prefixes and identifiers
        rewritten.
        """
        original_terms = [term for term in original_terms if not term.is_stop_word]
        context_terms: set[str] = set()
        if len({term.index_terms for term in original_terms}) <= MAX_CONTEXT_QUERY_TERMS:
            for term in (*original_terms, *scored_terms):
                if not term.is_stop_word:
                    context_terms.update(map(strip_language_prefix, term.position_terms))

        banned_labels = tuple(_analyze_name(name, analyzer) for name in rules.banned_names)
        query_label_terms = frozenset(term.position_terms[0] for term in original_terms)
        if query_label_terms in banned_labels or any(term.is_prefix for term in original_terms):
            query_label_terms = frozenset()  # the query itself cannot be a label

        site_name_terms = [_analyze_name(name, analyzer) for name in site_names[:MAX_SITE_NAMES]]
        label_context = LabelContext(
            context_terms=frozenset(context_terms),
            site_names=tuple(terms for terms in site_name_terms if terms),
            query_terms=query_label_terms,
            banned_labels=banned_labels,
        )
        return cls(analyzer, list(dict.fromkeys(scored_terms)), label_context, rules)


@lru_cache(_NAME_CACHE_SIZE)
def _analyze_name(name: str, analyzer: Analyzer) -> TermSet:
    """Return the terms of a site name, chapter title or label, without numbers, and without stop words if possible."""
    terms = [term for term in analyze_terms(name, analyzer) if not term.text[0].isdigit()]
    content_terms = [term for term in terms if not term.is_stop_word]
    return frozenset(term.position_terms[0] for term in content_terms or terms)


def build_document_set(hit_set: HitSet, context: TopicContext, params: ClusteringParams | None = None) -> DocumentSet:
    """Extract the vectors, features and phrases of `hit_set`.

    If the result will be clustered only with `params`, pass them, to skip the phrases that they cannot use.
    """
    excerpts = hit_set.build_excerpts(context.query_terms, context.analyzer)
    excluded_hashes = hit_set.find_common_query_terms(context.query_terms)
    features = ClusteringFeatures(
        excerpt_vectors=excerpts.compute_vectors(excluded_hashes),
        page_vectors=hit_set.build_top_term_vectors(excluded_hashes),
        coherence=excerpts.coherence,
        fraction_outside_excerpt=hit_set.compute_fraction_outside_excerpt(excerpts),
        embeddings=hit_set.get_embeddings(hit_set.section_ids) if hit_set.get_embeddings else None,
        is_weak=hit_set.compute_weak_mask(),
        best_hit_index=hit_set.find_best_hit_index() if context.query_terms else None,
    )
    shared_only = params is not None and is_fitted_to_labels(len(hit_set.doc_ids), params)
    phrases = _build_phrase_table(hit_set, excerpts, context, shared_only=shared_only)
    phrases = _add_chapters(phrases, hit_set, context)
    return DocumentSet(hit_set.corpus.tfidf_matrix[hit_set.doc_ids], features, phrases, context.label_context)


def _build_phrase_table(
    hit_set: HitSet, excerpts: Excerpts, context: TopicContext, *, shared_only: bool
) -> PhraseTable:
    """Return the keyphrases of `excerpts` as label candidates. See `KeyphraseExtractor` for `shared_only`."""
    extractor = KeyphraseExtractor(
        excerpts,
        context.analyzer,
        hit_set.corpus.statistics.heading_phrase_hashes,
        context_terms=context.label_context.context_terms,
        query_terms=context.label_context.query_terms,
        shared_only=shared_only,
    )
    keyphrases = extractor.score_phrases()
    return PhraseTable(
        document_indices=keyphrases.hit_indices,
        phrase_ids=keyphrases.phrase_ids,
        salience=keyphrases.salience,
        is_subject=keyphrases.is_subject,
        qualities=keyphrases.qualities,
        query_phrase_id=keyphrases.query_phrase_id,
        get_surface_forms=extractor.get_surface_forms,
        get_terms=cache(extractor.get_terms),
    )


def _add_chapters(phrases: PhraseTable, hit_set: HitSet, context: TopicContext) -> PhraseTable:
    """Return `phrases` with the title of each hit's chapter, unless the rules hide that chapter.

    A hit is on topic if a query term is among its page's top terms or in its chapter's title, or if there is no query.
    """
    get_title_terms = partial(_analyze_name, analyzer=context.analyzer)
    is_on_topic = hit_set.has_query_in_top_terms(context.query_terms)
    chapters = []
    for index, page in enumerate(hit_set.get_pages()):
        title = "" if context.rules.is_hidden(page.chapter_rule_targets) else page.chapter
        chapters.append(title)
        if not context.query_terms or get_title_terms(title) & context.label_context.context_terms:
            is_on_topic[index] = True
    return phrases.with_chapters(chapters, is_on_topic, get_title_terms)
