"""Matching in a corpus: the pages that satisfy a condition, and the sections and pages that have a query term."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from indexer.arrays import (
    BoolArray,
    HashArray,
    IntArray,
    compute_run_offsets,
    concatenate_ranges,
    hash_texts,
    search_sorted,
    sort_unique_values,
)
from indexer.index.corpus import Corpus
from indexer.search.backend import ScoredTerm
from indexer.search.query import And, DateRange, FilterTerm, Node, Not, Or, Phrase, QueryTerm


@dataclass(frozen=True, slots=True)
class TermMatches:
    """The postings of one query term in a corpus, by section and by page.

    If several index terms match, as for a prefix, a section's frequency is the highest of theirs.
    """

    term: QueryTerm
    query_position: int
    query_frequency: int
    term_hashes: HashArray  # of its index terms and variants
    document_frequency: int  # in the whole collection
    section_ids: IntArray  # sorted
    section_frequencies: IntArray  # of shape (len(section_ids),)
    doc_ids: IntArray  # sorted
    term_frequencies: IntArray  # of shape (len(doc_ids),)
    has_exact_match: bool  # false if only aliases and variants match

    @classmethod
    def from_scored_term(cls, scored_term: ScoredTerm, corpus: Corpus) -> "TermMatches":
        """Read and merge the postings that match `scored_term`."""
        term = scored_term.term
        term_hashes = hash_texts(term.index_terms + term.variants)
        exact_section_ids, frequencies = corpus.get_postings(term_hashes[: len(term.index_terms)])
        section_ids = exact_section_ids
        if not term.is_exact:
            postings = [(section_ids, frequencies), *_read_inexact_postings(corpus, term, term_hashes)]
            section_ids, frequencies = map(np.concatenate, zip(*postings, strict=True))
        has_exact_match = len(exact_section_ids) > 0
        has_inexact_match = len(section_ids) > len(exact_section_ids)

        document_frequency = scored_term.document_frequency
        if not document_frequency:
            counted_section_ids = exact_section_ids if has_exact_match else section_ids
            document_frequency = len(sort_unique_values(corpus.section_doc_ids[counted_section_ids]))

        if has_inexact_match or len(term.index_terms) > 1:
            section_ids, frequencies = _merge_postings(section_ids, frequencies)
        section_doc_ids = corpus.section_doc_ids[section_ids]
        page_starts = compute_run_offsets(section_doc_ids)[:-1]
        return cls(
            term=term if has_inexact_match else term.to_exact(),
            query_position=scored_term.query_position,
            query_frequency=scored_term.query_frequency,
            term_hashes=term_hashes,
            document_frequency=document_frequency,
            section_ids=section_ids,
            section_frequencies=frequencies,
            doc_ids=section_doc_ids[page_starts],
            term_frequencies=np.add.reduceat(frequencies, page_starts),
            has_exact_match=has_exact_match,
        )

    @property
    def display_name(self) -> str:
        """The term with its synonyms, as displayed in a score explanation."""
        name = f"{self.term.text}*" if self.term.is_prefix else self.term.text
        synonyms = [" ".join(term.text for term in synonym.terms) for synonym in self.term.synonyms]
        return f"{name} (rule: or {', '.join(synonyms)})" if synonyms else name

    def restrict_to_pages(self, corpus: Corpus, doc_ids: IntArray) -> "TermMatches":
        """Return only the matches on the pages `doc_ids`, which must be sorted."""
        keep_mask = search_sorted(doc_ids, self.doc_ids)[1]
        matching_doc_ids = self.doc_ids[keep_mask]
        starts = self.section_ids.searchsorted(corpus.page_section_offsets[matching_doc_ids])
        ends = self.section_ids.searchsorted(corpus.page_section_offsets[matching_doc_ids + 1])
        section_indices = concatenate_ranges(starts, ends - starts)
        return replace(
            self,
            section_ids=self.section_ids[section_indices],
            section_frequencies=self.section_frequencies[section_indices],
            doc_ids=matching_doc_ids,
            term_frequencies=self.term_frequencies[keep_mask],
        )


def _read_inexact_postings(corpus: Corpus, term: QueryTerm, term_hashes: HashArray) -> list[tuple[IntArray, IntArray]]:
    """Return `(section_ids, frequencies)` for the variants of `term`, for its aliases, and for each synonym phrase."""
    variant_hashes = term_hashes[len(term.index_terms) :]
    postings = [corpus.get_postings(variant_hashes), corpus.get_postings(term_hashes, "alias")]
    for phrase in term.synonym_phrases:
        section_ids = find_phrase_sections(corpus, phrase.terms)
        postings.append((section_ids, np.ones(len(section_ids), np.int32)))
    return postings


def _merge_postings(section_ids: IntArray, frequencies: IntArray) -> tuple[IntArray, IntArray]:
    """Return the sorted distinct `section_ids`, and the highest of `frequencies` for each."""
    order = section_ids.argsort(kind="stable")
    run_starts = compute_run_offsets(section_ids[order])[:-1]
    return section_ids[order[run_starts]], np.maximum.reduceat(frequencies[order], run_starts)


def find_term_matches(scored_terms: Iterable[ScoredTerm], corpus: Corpus) -> list[TermMatches]:
    """Return the matches of each of `scored_terms` that some page of the collection has."""
    term_matches = (TermMatches.from_scored_term(scored_term, corpus) for scored_term in scored_terms)
    return [matches for matches in term_matches if matches.document_frequency > 0]


def evaluate_condition(corpus: Corpus, node: Node) -> BoolArray:
    """Return whether each page matches `node`, of shape (page_count,)."""
    is_match = np.full(corpus.page_count, isinstance(node, And))
    match node:
        case And(children):
            for child in children:
                is_match &= evaluate_condition(corpus, child)
        case Or(children):
            for child in children:
                is_match |= evaluate_condition(corpus, child)
        case Not(child):
            return ~evaluate_condition(corpus, child)
        case FilterTerm(name):
            is_match[corpus.lookups.tags.get_postings(hash_texts([name]))[0]] = True
        case DateRange(start, end):
            return (corpus.layout.page_first_dates >= start) & (corpus.layout.page_last_dates < end)
        case QueryTerm(in_title=True):
            is_match[corpus.lookups.titles.get_postings(hash_texts(node.index_terms))[0]] = True
        case QueryTerm():
            term_hashes = hash_texts(node.index_terms + node.variants)
            is_match[corpus.section_doc_ids[corpus.get_postings(term_hashes)[0]]] = True
            if not node.is_exact:
                is_match[corpus.section_doc_ids[corpus.get_postings(term_hashes, "alias")[0]]] = True
            for phrase in node.synonym_phrases:
                is_match |= evaluate_condition(corpus, phrase)
        case Phrase(terms):
            is_match[corpus.section_doc_ids[find_phrase_sections(corpus, terms)]] = True
            # Positions in an unspaced script ignore punctuation, so the page must also have each bigram.
            bigrams = tuple(term.to_exact() for term in terms if term.position_terms != term.index_terms)
            is_match &= evaluate_condition(corpus, And(bigrams))
    return is_match


def find_phrase_sections(corpus: Corpus, terms: tuple[QueryTerm, ...]) -> IntArray:
    """Return the sorted ids of the sections in which the phrase `terms` starts."""
    starts = _find_phrase_starts(corpus, terms)
    ends = starts + len(terms)
    # A phrase must lie within one page's title, or within the text that follows it.
    page_offsets = corpus.section_word_offsets[corpus.page_section_offsets]
    doc_ids = page_offsets.searchsorted(starts, "right") - 1
    title_ends = page_offsets[doc_ids] + corpus.layout.page_title_word_counts[doc_ids]
    is_valid = ends <= title_ends
    if not terms[0].in_title:
        is_valid |= (starts >= title_ends) & (ends <= page_offsets[doc_ids + 1])
    return sort_unique_values(corpus.section_word_offsets.searchsorted(starts[is_valid], "right") - 1)


def _find_phrase_starts(corpus: Corpus, terms: tuple[QueryTerm, ...]) -> IntArray:
    """Return the positions in the whole corpus at which `terms` occur consecutively."""
    distinct_terms = {term.position_terms for term in terms}
    positions_by_term = {index_terms: corpus.find_positions(hash_texts(index_terms)) for index_terms in distinct_terms}
    positions = [positions_by_term[term.position_terms] for term in terms]
    rarest_offset, *other_offsets = sorted(range(len(terms)), key=lambda offset: len(positions[offset]))
    starts = positions[rarest_offset] - rarest_offset
    for offset in other_offsets:
        starts = starts[search_sorted(positions[offset], starts + offset)[1]]
    return starts
