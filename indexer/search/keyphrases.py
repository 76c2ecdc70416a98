"""The keyphrases of the hits' excerpts: how salient each is in each hit, and its quality as a topic label."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from indexer.analysis.analyzer import Analyzer, strip_language_prefix
from indexer.analysis.phrases import PhraseOccurrences, find_phrases
from indexer.analysis.stopwords import GENERIC_LABEL_WORDS, PAGE_META_WORDS
from indexer.analysis.tokens import Separator
from indexer.arrays import (
    Array,
    BoolArray,
    FloatArray,
    HashArray,
    IntArray,
    compute_offsets,
    compute_row_indices,
    compute_run_offsets,
    hash_texts,
    is_in,
    search_sorted,
)
from indexer.search.excerpts import Excerpts

_EPSILON = 1e-9  # prevents division by zero
_MAX_SURFACE_FORMS = 8


@dataclass(frozen=True, slots=True)
class KeyphraseConfig:
    """The parameters of salience and of quality, which is a product of factors.

    An occurrence's heading weight is 1 in a heading, the hit's coherence in a title, and 0 elsewhere. A phrase's
    heading count is the sum over its hits of the highest heading weight in each.
    """

    signature_heading_weight: float = 0.45  # of a heading that is a function signature
    min_subject_heading_weight: float = 0.5  # from this weight, a heading or title states its hit's subject
    # Salience is the heading weight in a heading or title, and one of these elsewhere.
    prose_salience: float = 0.5
    code_salience: float = 0.25

    # These smooth the factors for the fraction of hits in which the phrase is maximal, for the fraction in which it is
    # in prose or a heading, and for the mean weight of its terms.
    maximal_smoothing: float = 0.15
    prose_smoothing: float = 0.3
    term_weight_smoothing: float = 0.1
    # These are added to 1 if the phrase ever occurs as a noun phrase, and if it is ever maximal in a heading.
    noun_phrase_boost: float = 0.4
    maximal_heading_boost: float = 0.5

    # A phrase contains the query if it has this many context terms, or as many as a shorter query has.
    required_query_term_count: int = 2
    refinement_factor: float = 1.7  # for one that contains the query and adds to it, such as "advisory locks"
    # The factor of a phrase without the query is `base + slope * min(heading count, max_heading_count)`.
    non_query_base: float = 0.4
    non_query_slope: float = 0.3
    max_heading_count: int = 2

    non_heading_factor: float = 0.5  # for a phrase that is in no heading of the whole collection
    generic_factor: float = 0.2  # for such a phrase, if all its novel words are generic too
    # A single word has the first factor from this heading count, and the second below it.
    single_word_heading_count: float = 1.5
    single_word_heading_factor: float = 1.3
    single_word_factor: float = 0.8
    long_phrase_factor: float = 0.55  # for three or more words outside headings, which are often a sentence fragment
    proper_name_factor: float = 0.2  # for capitalized words outside headings, which are usually a person's name


KEYPHRASE_CONFIG = KeyphraseConfig()


class ScoredKeyphrases(NamedTuple):
    """The phrases that can be labels. There is an entry for each phrase of each hit, sorted by phrase id.

    Attributes:
        hit_indices: Shape (entry_count,). The hit of each entry.
        phrase_ids: Shape (entry_count,). The phrase of each entry.
        salience: Shape (entry_count,). From 0 to 1, how prominent the phrase is in the hit.
        is_subject: Shape (entry_count,). Whether the hit is about the phrase, and does not merely mention it.
        qualities: Shape (phrase_count,). The quality of each phrase as a label.
        query_phrase_id: The phrase that equals the query, if any.
    """

    hit_indices: IntArray
    phrase_ids: IntArray
    salience: FloatArray
    is_subject: BoolArray
    qualities: FloatArray
    query_phrase_id: int | None


@cache
def _hash_generic_terms(analyzer: Analyzer) -> HashArray:
    """Return the sorted hashes of the English terms that are too generic to be labels."""
    terms = analyzer.get_page_analyzer("en").stem_tokens(list(GENERIC_LABEL_WORDS | PAGE_META_WORDS))
    return np.sort(hash_texts(terms))


class KeyphraseExtractor:
    """Finds and scores the phrases of some excerpts. Phrases are numbered from 0 by `phrase_id`."""

    def __init__(
        self,
        excerpts: Excerpts,
        analyzer: Analyzer,
        heading_phrase_hashes: IntArray,
        *,
        context_terms: frozenset[str],
        query_terms: frozenset[str],
        shared_only: bool,
    ) -> None:
        """Find the phrases of `excerpts`.

        Args:
            excerpts: The hits' analyzed excerpts.
            analyzer: The collection's analyzer.
            heading_phrase_hashes: The sorted phrases of all the collection's headings.
            context_terms: The terms that are not novel: those of the query and of the enclosing topics.
            query_terms: The terms of the phrase that equals the query.
            shared_only: Whether to skip the phrases of only one hit, unless they have a context term. Most
                phrases occur in only one hit, so this is much faster.
        """
        batch = excerpts.batch
        tokens = batch.tokens
        self._batch = batch
        self._tokens = tokens
        self._query_terms = query_terms
        self._position_term_ids = tokens.get_position_term_ids()

        # Arrays of shape (term_count,).
        self._is_context_term = is_in(tokens.lexicon.unprefixed_term_hashes, hash_texts(context_terms))
        self._term_weights = excerpts.term_weights / excerpts.term_weights.max(initial=_EPSILON)
        is_novel_term = (self._term_weights > 0) & ~self._is_context_term
        _, is_generic_term = search_sorted(_hash_generic_terms(analyzer), tokens.lexicon.term_hashes)
        is_specific_term = is_novel_term & ~is_generic_term & ~excerpts.is_ubiquitous

        # Arrays of shape (occurrence_count,), sorted by phrase and then by position.
        self._occurrences = self._sort_occurrences(find_phrases(batch), shared_only=shared_only)
        self._phrase_offsets = compute_run_offsets(self._occurrences.phrase_ids)
        self._phrase_ids = compute_row_indices(self._phrase_offsets)
        self._hit_indices = tokens.text_indices[self._occurrences.first_positions]
        self._in_prose = batch.prose.is_prose[self._occurrences.first_positions]
        self._heading_weights = self._compute_heading_weights(excerpts.coherence)

        # Shape (entry_count,): the first occurrence of each phrase in each hit.
        entry_keys = self._phrase_ids.astype(np.int64) * len(batch.contents) + self._hit_indices
        self._entry_starts = compute_run_offsets(entry_keys)[:-1]

        # Arrays of shape (phrase_count,).
        self._word_counts = self._sum_over_words(np.ones(len(is_novel_term)))
        self._novel_word_counts = self._sum_over_words(is_novel_term)
        self._is_specific = self._sum_over_words(is_specific_term) > 0
        required_term_count = np.clip(len(query_terms), 1, KEYPHRASE_CONFIG.required_query_term_count)
        self._has_query = self._sum_over_words(self._is_context_term) >= required_term_count
        phrase_hashes = self._occurrences.phrase_ids[self._phrase_offsets[:-1]].astype(np.uint32)
        _, self._is_heading_phrase = search_sorted(heading_phrase_hashes, phrase_hashes)

    def _sort_occurrences(self, occurrences: PhraseOccurrences, *, shared_only: bool) -> PhraseOccurrences:
        """Return `occurrences` sorted by phrase and then by position, without those that `shared_only` skips."""
        order = np.lexsort((occurrences.first_positions, occurrences.phrase_ids))
        if shared_only:
            offsets = compute_run_offsets(occurrences.phrase_ids[order])
            hit_indices = self._tokens.text_indices[occurrences.first_positions[order]]
            is_shared = hit_indices[offsets[:-1]] != hit_indices[offsets[1:] - 1]
            prefix_sums = compute_offsets(self._is_context_term[self._position_term_ids])
            has_context_term = prefix_sums[occurrences.last_positions + 1] > prefix_sums[occurrences.first_positions]
            order = order[is_shared.repeat(np.diff(offsets)) | has_context_term[order]]
        return PhraseOccurrences._make(column[order] for column in occurrences)

    def _compute_heading_weights(self, coherence: FloatArray) -> FloatArray:
        """Return the heading weight of each occurrence. `coherence` has shape (hit_count,)."""
        batch = self._batch
        positions = self._occurrences.first_positions
        section_weights = np.array(
            [KEYPHRASE_CONFIG.signature_heading_weight if "(" in heading else 1 for heading in batch.headings]
        )
        weights = batch.in_heading[positions] * section_weights[batch.section_indices[positions]]
        return np.where(batch.in_title[positions], coherence[self._hit_indices], weights)

    def _sum_over_hits(self, occurrence_values: Array) -> Array:
        """Return, for each phrase, the sum over its hits of the highest of `occurrence_values` in each."""
        entry_values = np.maximum.reduceat(occurrence_values, self._entry_starts)
        return np.bincount(self._phrase_ids[self._entry_starts], entry_values, len(self._phrase_offsets) - 1)

    def _sum_over_words(self, term_values: Array) -> FloatArray:
        """Return, for each phrase, the sum over its words of `term_values`, of shape (term_count,)."""
        prefix_sums = np.append(0, term_values[self._position_term_ids].cumsum())
        first_occurrences = self._phrase_offsets[:-1]
        starts = self._occurrences.first_positions[first_occurrences]
        ends = self._occurrences.last_positions[first_occurrences] + 1
        sums: FloatArray = prefix_sums[ends] - prefix_sums[starts]
        return sums

    def _get_boundary_flags(self, word_flags: BoolArray) -> tuple[BoolArray, BoolArray]:
        """Return `word_flags`, indexed by word id, for the first and for the last word of each occurrence."""
        first_word_ids = self._tokens.word_ids[self._occurrences.first_positions]
        last_word_ids = self._tokens.word_ids[self._occurrences.last_positions]
        return word_flags[first_word_ids], word_flags[last_word_ids]

    def _compute_qualities(self) -> FloatArray:
        """Return the quality of each phrase as a label, of shape (phrase_count,)."""
        config = KEYPHRASE_CONFIG
        occurrences = self._occurrences
        in_heading = self._heading_weights >= config.min_subject_heading_weight
        hit_counts = self._sum_over_hits(np.ones(len(in_heading)))
        heading_counts = self._sum_over_hits(self._heading_weights)
        qualities: FloatArray = np.maximum.reduceat(occurrences.shape_scores, self._phrase_offsets[:-1])

        # A good label is a maximal phrase, occurs in prose or in headings, and is used as a noun.
        qualities *= config.maximal_smoothing + np.sqrt(self._sum_over_hits(occurrences.is_maximal) / hit_counts)
        qualities *= config.prose_smoothing + np.sqrt(self._sum_over_hits(self._in_prose | in_heading) / hit_counts)
        is_noun_phrase = self._sum_over_hits(occurrences.is_noun_phrase) > 0
        is_maximal_in_heading = self._sum_over_hits(occurrences.is_maximal & in_heading) > 0
        qualities *= (
            1 + config.noun_phrase_boost * is_noun_phrase + config.maximal_heading_boost * is_maximal_in_heading
        )

        # Its terms are rare, and it either refines the query or occurs as a heading.
        novel_term_weights = self._sum_over_words(self._term_weights * ~self._is_context_term)
        qualities *= np.sqrt(novel_term_weights / np.maximum(self._novel_word_counts, 1) + config.term_weight_smoothing)
        query_factors = np.where(self._novel_word_counts, config.refinement_factor, 1)
        capped_heading_counts = np.minimum(heading_counts, config.max_heading_count)
        non_query_factors = config.non_query_base + config.non_query_slope * capped_heading_counts
        qualities *= np.where(self._has_query, query_factors, non_query_factors)
        qualities[~self._is_heading_phrase] *= config.non_heading_factor

        # It is not generic, a single word, a sentence fragment or a person's name.
        is_generic = (self._novel_word_counts > 0) & ~self._is_specific
        qualities[is_generic & ~self._is_heading_phrase] *= config.generic_factor
        is_single_word = (self._word_counts == 1) & ~self._has_query
        is_frequent_heading = heading_counts[is_single_word] >= config.single_word_heading_count
        word_factors = np.where(is_frequent_heading, config.single_word_heading_factor, config.single_word_factor)
        qualities[is_single_word] *= word_factors * self._is_specific[is_single_word]
        is_outside_headings = heading_counts < config.min_subject_heading_weight
        qualities[(self._word_counts > 2) & is_outside_headings] *= config.long_phrase_factor
        is_always_capitalized = self._sum_over_hits(self._compute_capitalized_mask()) == hit_counts
        qualities[is_always_capitalized & is_outside_headings & ~self._has_query] *= config.proper_name_factor
        return qualities

    def _compute_capitalized_mask(self) -> BoolArray:
        """Return whether each occurrence has several words, of which the first and the last are capitalized."""
        first_is_capitalized, last_is_capitalized = self._get_boundary_flags(
            self._tokens.lexicon.features.is_capitalized
        )
        has_several_words = self._occurrences.last_positions > self._occurrences.first_positions
        return first_is_capitalized & last_is_capitalized & has_several_words

    def _compute_salience(self) -> FloatArray:
        """Return the salience of each occurrence, which is 0 where it cannot serve as a label."""
        positions = self._occurrences.first_positions
        in_heading = self._heading_weights > 0
        text_salience = np.where(self._in_prose, KEYPHRASE_CONFIG.prose_salience, KEYPHRASE_CONFIG.code_salience)
        text_salience *= ~self._batch.in_title[positions]
        salience: FloatArray = np.where(in_heading, self._heading_weights, text_salience)

        # The query itself labels only the hits that have it in a heading.
        is_query = self._has_query & (self._novel_word_counts == 0)
        salience[is_query[self._phrase_ids] & ~in_heading] = 0

        # German capitalizes nouns, and the inflection of any other word shows that it is a sentence fragment.
        is_german_hit = np.array([analyzer.language == "de" for analyzer in self._batch.analyzers], bool)
        first_is_lowercase, last_is_lowercase = self._get_boundary_flags(self._tokens.lexicon.features.is_lower_case)
        starts_sentence = (self._tokens.separators[positions] == Separator.SENTENCE_END) & ~in_heading
        is_maximal_in_heading = self._occurrences.is_maximal & in_heading
        is_fragment = first_is_lowercase | starts_sentence | (last_is_lowercase & ~is_maximal_in_heading)
        salience[is_german_hit[self._hit_indices] & is_fragment] = 0
        return salience

    def _compute_subject_mask(self) -> BoolArray:
        """Return whether each entry's hit is about its phrase, of shape (entry_count,).

        It is if the hit has the phrase in a heading, or if the phrase names a subject wherever it occurs.
        """
        is_refinement = self._has_query & (self._novel_word_counts > 0)
        is_specific_noun = self._is_specific & (self._sum_over_hits(self._occurrences.is_noun_phrase) > 1)
        is_always_subject = is_refinement & (self._is_heading_phrase | is_specific_noun)
        is_always_subject |= self._is_heading_phrase & (self._word_counts > 1)
        heading_weights = np.maximum.reduceat(self._heading_weights, self._entry_starts)
        is_subject: BoolArray = heading_weights >= KEYPHRASE_CONFIG.min_subject_heading_weight
        is_subject |= is_always_subject[self._phrase_ids[self._entry_starts]]
        return is_subject

    def _find_query_phrase(self, qualities: FloatArray) -> int | None:
        """Return the shortest phrase that has exactly the query's terms, breaking ties by `qualities`."""
        candidate_ids = np.flatnonzero(self._has_query & (self._novel_word_counts == 0)).tolist()
        phrase_ids: list[int] = [
            phrase_id for phrase_id in candidate_ids if self.get_terms(phrase_id) == self._query_terms
        ]
        return max(
            phrase_ids, key=lambda phrase_id: (-self._word_counts[phrase_id], qualities[phrase_id]), default=None
        )

    def score_phrases(self) -> ScoredKeyphrases:
        """Return the entries whose salience and quality are both above 0."""
        qualities = self._compute_qualities()
        salience = np.maximum.reduceat(self._compute_salience(), self._entry_starts)
        phrase_ids = self._phrase_ids[self._entry_starts]
        keep_mask = (salience > 0) & (qualities[phrase_ids] > 0)
        return ScoredKeyphrases(
            hit_indices=self._hit_indices[self._entry_starts][keep_mask],
            phrase_ids=phrase_ids[keep_mask],
            salience=salience[keep_mask],
            is_subject=self._compute_subject_mask()[keep_mask],
            qualities=qualities,
            query_phrase_id=self._find_query_phrase(qualities),
        )

    def get_surface_forms(self, phrase_id: int, hit_mask: BoolArray) -> list[str]:
        """Return the text of up to _MAX_SURFACE_FORMS occurrences of `phrase_id` in the hits that `hit_mask` selects.

        `hit_mask` has shape (hit_count,). Occurrences in the middle of a prose sentence come first, since their
        position does not determine their case.
        """
        tokens = self._tokens
        indices = np.arange(self._phrase_offsets[phrase_id], self._phrase_offsets[phrase_id + 1])
        indices = indices[hit_mask[self._hit_indices[indices]]]
        starts_sentence = tokens.separators[self._occurrences.first_positions[indices]] == Separator.SENTENCE_END
        has_unreliable_case = ~self._in_prose[indices] | (self._heading_weights[indices] > 0) | starts_sentence
        indices = indices[np.argsort(has_unreliable_case, kind="stable")[:_MAX_SURFACE_FORMS]]
        last_positions = self._occurrences.last_positions[indices]
        starts = tokens.char_starts[self._occurrences.first_positions[indices]]
        ends = tokens.char_starts[last_positions] + tokens.char_lengths[last_positions]
        return [self._batch.text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def get_terms(self, phrase_id: int) -> frozenset[str]:
        """Return the terms of a phrase, without its stop words unless it has nothing else."""
        occurrence = self._phrase_offsets[phrase_id]
        start = self._occurrences.first_positions[occurrence]
        end = self._occurrences.last_positions[occurrence] + 1
        term_ids = self._position_term_ids[start:end].tolist()
        content_ids = [term_id for term_id in term_ids if self._term_weights[term_id] or self._is_context_term[term_id]]
        terms = self._tokens.lexicon.terms
        return frozenset([strip_language_prefix(terms[term_id]) for term_id in content_ids or term_ids])
