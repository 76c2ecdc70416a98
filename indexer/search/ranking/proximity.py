"""Proximity and phrase matching within a few sections."""

from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from indexer.arrays import BoolArray, FloatArray, IntArray, hash_texts, is_in
from indexer.index.corpus import Corpus
from indexer.search.matcher import TermMatches
from indexer.search.query import Phrase
from indexer.search.ranking.config import SCORING


class ProximityMatcher:
    """The token streams of some sections, concatenated. Its methods return arrays of shape (len(section_ids),)."""

    def __init__(self, corpus: Corpus, section_ids: IntArray) -> None:
        self._term_hashes = corpus.get_section_terms(section_ids)  # by position
        self._section_ends = corpus.layout.section_word_counts[section_ids].cumsum()

    def score_term_pairs(self, term_matches: Sequence[TermMatches], term_weights: Sequence[float]) -> FloatArray:
        """Score each section by the pairs of consecutive query terms that it has close together and in order.

        Each such pair adds the lower of its two `term_weights`.
        """
        pair_weights = {
            (first, second): min(term_weights[first], term_weights[second])
            for first, second in pairwise(range(len(term_matches)))
        }
        pairs = sorted(pair_weights, key=lambda pair: -pair_weights[pair])[: SCORING.max_proximity_pairs]
        positions = {
            term_index: np.flatnonzero(is_in(self._term_hashes, term_matches[term_index].term_hashes))
            for term_index in set(chain.from_iterable(pairs))
        }
        scores = np.zeros(len(self._section_ends))
        for first, second in pairs:
            query_distance = max(term_matches[second].query_position - term_matches[first].query_position, 1)
            window_starts = positions[first]
            section_indices = self._section_ends.searchsorted(window_starts, "right")
            window_ends = np.minimum(
                window_starts + query_distance + SCORING.proximity_slop, self._section_ends[section_indices] - 1
            )
            counts_at_start = positions[second].searchsorted(window_starts, "right")
            counts_at_end = positions[second].searchsorted(window_ends, "right")
            scores[section_indices[counts_at_end > counts_at_start]] += pair_weights[first, second]
        return scores

    def match_phrase(self, phrase: Phrase) -> BoolArray:
        """Return whether each section has `phrase`."""
        first_hashes, *later_hashes = (hash_texts(term.position_terms) for term in phrase.terms)
        start_limit = max(len(self._term_hashes) - len(later_hashes), 0)
        starts = np.flatnonzero(is_in(self._term_hashes[:start_limit], first_hashes))
        for offset, hashes in enumerate(later_hashes, 1):
            starts = starts[is_in(self._term_hashes[starts + offset], hashes)]
        section_indices = self._section_ends.searchsorted(starts, "right")
        is_within_section = starts + len(later_hashes) < self._section_ends[section_indices]
        has_phrase = np.zeros(len(self._section_ends), bool)
        has_phrase[section_indices[is_within_section]] = True
        return has_phrase
