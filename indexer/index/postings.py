"""Postings, which list each term's sections and frequencies, and the inversion of text, aliases and tags."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from indexer.analysis.aliases import find_aliases
from indexer.analysis.analyzer import clean_text, normalize_text, normalize_token, split_subwords, split_words
from indexer.analysis.batch import AnalyzedBatch
from indexer.analysis.exclusion_tags import find_literal_tags
from indexer.analysis.fields import make_filter_tags
from indexer.analysis.titles import normalize_title_variants
from indexer.analysis.tokens import Tokens
from indexer.arrays import (
    Array,
    BoolArray,
    HashArray,
    IntArray,
    compute_offsets,
    compute_run_offsets,
    concatenate_ranges,
    downcast_unsigned,
    hash_texts,
    search_sorted,
)
from indexer.index.array_record import ArrayRecord
from indexer.models import Content, make_title_tag

# Nearly every lookup has at most this many terms, for which slicing is many times faster than a vectorized gather.
_MAX_SLICED_TERMS = 16


class InvertedField(NamedTuple):
    """One field, as it is written to Whoosh and read back."""

    terms: list[str]
    counts: csr_array  # term frequencies, of shape (len(terms), section_count)


def _count_occurrences(terms: list[str], term_ids: Array, section_ids: Array, section_count: int) -> InvertedField:
    """Invert occurrences, given as `term_ids` (indices into `terms`) and `section_ids` of the same shape."""
    ones = np.ones(len(term_ids), np.int32)
    return InvertedField(terms, csr_array((ones, (term_ids, section_ids)), (len(terms), section_count)))


def _invert_term_lists(section_terms: Iterable[tuple[int, Iterable[str]]], section_count: int) -> InvertedField:
    """Invert pairs of a section id and that section's terms."""
    id_by_term: dict[str, int] = {}
    term_ids: list[int] = []
    section_ids: list[int] = []
    for section_id, terms in section_terms:
        for term in terms:
            term_ids.append(id_by_term.setdefault(term, len(id_by_term)))
            section_ids.append(section_id)
    return _count_occurrences(
        list(id_by_term), np.array(term_ids, np.int32), np.array(section_ids, np.int32), section_count
    )


def iter_section_aliases(content: Content) -> Iterator[list[str]]:
    """Yield, for each section of `content`, the normalized tokens that match it without being among its words.

    The first section also gets the page's keywords, and the aliases of its title and keywords.
    """
    for section_index, section in enumerate(content.sections):
        tokens: list[str] = []
        text = section.text
        if section_index == 0:
            text = f"{content.page.short_title}\n{content.keywords}\n{text}"
            for keyword in split_words(content.keywords)[0]:
                tokens.append(normalize_token(keyword))
                tokens.extend(split_subwords(keyword))
        tokens.extend(alias.normalized_token for alias in find_aliases(text))
        yield tokens


def _iter_alias_terms(batch: AnalyzedBatch) -> Iterator[Iterable[str]]:
    """Yield the stemmed aliases of each section of `batch`."""
    for content, analyzer in zip(batch.contents, batch.analyzers, strict=True):
        for tokens in iter_section_aliases(content):
            yield analyzer.stem_tokens(tokens)


def list_tags(content: Content) -> list[str]:
    """Return every tag of a page, sorted: those of its filters, its whole title or id, and its literal tokens."""
    page = content.page
    tags = make_filter_tags(page) | find_literal_tags(f"{page.short_title}\n{content.text}")
    tags |= {make_title_tag(title) for title in normalize_title_variants(page.short_title)}
    if page.kind == "record" and page.identifier:
        # A query for a record's id then ranks it first, as a query for its title does.
        tags.add(make_title_tag(normalize_text(page.identifier)))
    return sorted(tags)


def _invert_anchor_texts(batch: AnalyzedBatch, first_section_ids: IntArray) -> InvertedField:
    """Invert the text of the links to each page. `first_section_ids` has shape (page_count,)."""
    texts = (clean_text("\n".join(content.link_texts)) for content in batch.contents)
    tokens = Tokens.from_texts(texts, batch.analyzers)
    token_ids, positions = tokens.expand_subwords()
    term_ids = tokens.lexicon.token_term_ids[token_ids]
    section_ids = first_section_ids[tokens.text_indices[positions]]
    return _count_occurrences(list(tokens.lexicon.terms), term_ids, section_ids, len(batch.section_page_indices))


def invert_batch(batch: AnalyzedBatch) -> dict[str, InvertedField]:
    """Return each field of `FieldPostings` by name. Page-level terms are counted in the page's first section."""
    section_count = len(batch.section_page_indices)
    first_section_ids = compute_run_offsets(batch.section_page_indices)[:-1]
    lexicon = batch.tokens.lexicon
    terms = list(lexicon.terms)
    token_ids, positions = batch.tokens.expand_subwords()

    def invert_tokens(token_mask: BoolArray | slice, position_section_ids: IntArray) -> InvertedField:
        term_ids = lexicon.token_term_ids[token_ids[token_mask]]
        return _count_occurrences(terms, term_ids, position_section_ids[positions[token_mask]], section_count)

    page_tags = zip(first_section_ids.tolist(), map(list_tags, batch.contents), strict=True)
    return {
        "content": invert_tokens(slice(None), batch.section_indices),
        "title": invert_tokens(batch.in_title[positions], batch.section_indices),
        "heading": invert_tokens(batch.in_heading[positions], batch.section_indices),
        "alias": _invert_term_lists(enumerate(_iter_alias_terms(batch)), section_count),
        "repeated": invert_tokens(batch.is_repeated[positions], first_section_ids[batch.tokens.text_indices]),
        "link_text": _invert_anchor_texts(batch, first_section_ids),
        "tag": _invert_term_lists(page_tags, section_count),
    }


@dataclass(frozen=True)
class Postings(ArrayRecord):
    """The postings lists of one field, concatenated in the order of `term_hashes`.

    Attributes:
        term_hashes: Shape (term_count,). The terms that have postings, sorted.
        posting_counts: Shape (term_count,). The length of each term's list.
        documents: Shape (posting_count,). Section ids in a segment's postings, and doc ids in those of `Lookups`.
        term_frequencies: Shape (posting_count,). How often the term occurs in that section or page.
    """

    term_hashes: HashArray
    posting_counts: IntArray
    documents: IntArray
    term_frequencies: IntArray

    @classmethod
    def from_matrix(cls, term_hashes: HashArray, frequencies: csr_array) -> "Postings":
        """Build postings from `frequencies`, of shape (len(term_hashes), document_count), dropping empty rows."""
        order = term_hashes.argsort()
        order = order[np.diff(frequencies.indptr)[order] > 0]
        sorted_rows = frequencies[order]
        return cls(
            term_hashes=term_hashes[order],
            posting_counts=downcast_unsigned(np.diff(sorted_rows.indptr)),
            documents=downcast_unsigned(sorted_rows.indices),
            term_frequencies=downcast_unsigned(sorted_rows.data),
        )

    @classmethod
    def from_coordinates(
        cls, term_hashes: HashArray, term_ids: IntArray, documents: IntArray, frequencies: IntArray
    ) -> "Postings":
        """Build postings from three arrays of shape (entry_count,), summing the frequencies of repeated entries.

        `term_ids` are indices into `term_hashes`, which must be sorted.
        """
        shape = (len(term_hashes), int(documents.max(initial=0)) + 1)
        matrix = csr_array((frequencies.astype(np.int32), (term_ids, documents)), shape)
        posting_counts = np.diff(matrix.indptr)
        has_postings = posting_counts > 0
        return cls(
            term_hashes=term_hashes[has_postings],
            posting_counts=downcast_unsigned(posting_counts[has_postings]),
            documents=downcast_unsigned(matrix.indices),
            term_frequencies=downcast_unsigned(matrix.data),
        )

    @classmethod
    def merge_by_page(cls, segments: Sequence[tuple["Postings", IntArray]]) -> "Postings":
        """Merge postings by section into postings by page.

        Each of `segments` is a segment's postings and the doc_id of each of its sections.
        """
        term_hashes, term_ids = np.unique(
            np.concatenate([postings.term_hashes.repeat(postings.posting_counts) for postings, _ in segments]),
            return_inverse=True,
        )
        doc_ids = np.concatenate([section_doc_ids[postings.documents] for postings, section_doc_ids in segments])
        frequencies = np.concatenate([postings.term_frequencies for postings, _ in segments])
        return cls.from_coordinates(term_hashes, term_ids, doc_ids, frequencies)

    @cached_property
    def _offsets(self) -> IntArray:
        """The start of each term's postings list, of shape (term_count + 1,)."""
        return compute_offsets(self.posting_counts)

    @cached_property
    def _memory_views(self) -> tuple[memoryview, memoryview]:
        """The term hashes and offsets. Reading one item from a memoryview is faster than from an array."""
        return self.term_hashes.data, self._offsets.data

    def get_postings(self, term_hashes: HashArray) -> tuple[IntArray, IntArray]:
        """Return the concatenated `(documents, term_frequencies)` of `term_hashes`. Unknown terms have none."""
        if len(term_hashes) > _MAX_SLICED_TERMS:
            term_ids, found_mask = search_sorted(self.term_hashes, term_hashes)
            term_ids = term_ids[found_mask]
            indices = concatenate_ranges(self._offsets[term_ids], self.posting_counts[term_ids])
            return self.documents[indices], self.term_frequencies[indices]

        sorted_hashes, offsets = self._memory_views
        spans = []
        for term_hash in term_hashes.tolist():
            term_id = bisect_left(sorted_hashes, term_hash)
            if term_id < len(sorted_hashes) and sorted_hashes[term_id] == term_hash:
                spans.append(slice(offsets[term_id], offsets[term_id + 1]))
        if len(spans) <= 1:  # return views, with no copy
            span = spans[0] if spans else slice(0)
            return self.documents[span], self.term_frequencies[span]
        documents = np.concatenate([self.documents[span] for span in spans])
        return documents, np.concatenate([self.term_frequencies[span] for span in spans])


@dataclass(frozen=True)
class FieldPostings(ArrayRecord):
    """The postings of each field of one segment, by section id.

    Attributes:
        content: The title and the text.
        title: The title alone.
        heading: The section's heading.
        alias: Alternative spellings, symbols, and the page's keywords, which are not displayed.
        repeated: The part of `content` that many pages share, counted for the page as a whole.
        link_text: The text of links to the page.
        tag: The tags of `list_tags`: site, type, field values, whole title and literal tokens.
    """

    content: Postings
    title: Postings
    heading: Postings
    alias: Postings
    repeated: Postings
    link_text: Postings
    tag: Postings

    @classmethod
    def from_inverted_fields(cls, inverted_fields: dict[str, InvertedField]) -> "FieldPostings":
        """Hash and sort the terms of `inverted_fields`, which must have every field by name."""
        postings_by_name = {
            name: Postings.from_matrix(hash_texts(field.terms), field.counts) for name, field in inverted_fields.items()
        }
        return cls(**postings_by_name)

    def to_list(self) -> list[Postings]:
        """Return the postings of every field, in declaration order."""
        return [getattr(self, field.name) for field in fields(self)]
