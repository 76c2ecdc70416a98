"""Extraction of the phrases in a text that are candidates for topic labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from indexer.analysis.analyzer import Analyzer
from indexer.analysis.batch import AnalyzedBatch
from indexer.analysis.tokens import Separator
from indexer.analysis.word_features import PhraseRole
from indexer.arrays import (
    HASH_MULTIPLIER,
    BoolArray,
    FloatArray,
    HashArray,
    IntArray,
    compute_offsets,
    sort_unique_values,
)
from indexer.models import Content, Section


@dataclass(frozen=True)
class PhraseConfig:
    """The limits on a candidate phrase, and the factors whose product is its *shape score*.

    The shape score rates a phrase as a label from its length and its words' roles, regardless of its frequency.
    """

    max_words: int = 4
    max_unspaced_characters: int = 7
    max_characters: int = 48
    # A non-English stop word of at most this many characters may connect two words, as in "pommes de terre".
    max_foreign_connector_length: int = 3
    # Indexed by word count. A phrase is more informative than one word, though fewer pages contain it.
    length_factors: tuple[float, ...] = (0, 1.0, 2.8, 3.0, 2.6)
    # By the role of the first word and of the last. The factor of any other role is 1.
    first_word_factors: Mapping[PhraseRole, float] = field(
        default_factory=lambda: {PhraseRole.PAGE_META: 0.6, PhraseRole.CODE: 0.5}
    )
    last_word_factors: Mapping[PhraseRole, float] = field(
        default_factory=lambda: {PhraseRole.PAGE_META: 0.5, PhraseRole.CODE: 0.6, PhraseRole.MODIFIER: 0.25}
    )
    # For a path of three or more components, such as scipy.signal.windows.
    path_factor: float = 0.4


PHRASE_CONFIG = PhraseConfig()

# The factors as lookup tables.
_LENGTH_FACTORS = np.array(PHRASE_CONFIG.length_factors, np.float32)
_FIRST_WORD_FACTORS = np.array([PHRASE_CONFIG.first_word_factors.get(role, 1) for role in PhraseRole], np.float32)
_LAST_WORD_FACTORS = np.array([PHRASE_CONFIG.last_word_factors.get(role, 1) for role in PhraseRole], np.float32)


class PhraseOccurrences(NamedTuple):
    """The occurrences of candidate phrases in a batch. Each array has shape (occurrence_count,)."""

    first_positions: IntArray
    last_positions: IntArray  # inclusive
    phrase_ids: HashArray  # equal for occurrences with the same terms
    is_maximal: BoolArray  # whether no other content word adjoins it
    is_noun_phrase: BoolArray  # whether it is maximal and follows a determiner such as "the"
    shape_scores: FloatArray  # its quality as a label, from its length and its words' roles alone


class _Ngrams(NamedTuple):
    """Sequences of consecutive words. Each array has shape (ngram_count,)."""

    first_positions: IntArray
    last_positions: IntArray
    phrase_ids: HashArray


def find_phrases(batch: AnalyzedBatch) -> PhraseOccurrences:
    """Return every occurrence of a candidate phrase in `batch`."""
    tokens = batch.tokens
    finder = _PhraseFinder(batch)
    ngrams = finder.find_ngrams()
    char_ends = tokens.char_starts[ngrams.last_positions] + tokens.char_lengths[ngrams.last_positions]
    keep_mask = char_ends - tokens.char_starts[ngrams.first_positions] <= PHRASE_CONFIG.max_characters
    first_positions = ngrams.first_positions[keep_mask]
    last_positions = ngrams.last_positions[keep_mask]
    is_maximal = ~(finder.joins_content_words[first_positions] | finder.joins_content_words[last_positions + 1])
    return PhraseOccurrences(
        first_positions=first_positions,
        last_positions=last_positions,
        phrase_ids=ngrams.phrase_ids[keep_mask],
        is_maximal=is_maximal,
        is_noun_phrase=is_maximal & finder.follows_determiner[first_positions],
        shape_scores=finder.compute_shape_scores(first_positions, last_positions),
    )


def hash_heading_phrases(contents: Sequence[Content], analyzer: Analyzer) -> IntArray:
    """Return the sorted, unique 32-bit ids of the phrases in the titles and headings of `contents`.

    Those phrases name a subject, so they are preferred as labels. The shape is (phrase_count,).
    """
    outlines = []
    for content in contents:
        unique_headings = dict.fromkeys(section.headings[-1] for section in content.sections if section.headings)
        outlines.append(Content(content.page, [Section("\n".join(unique_headings))]))
    occurrences = find_phrases(AnalyzedBatch.from_contents(outlines, analyzer))
    is_multiword = occurrences.last_positions > occurrences.first_positions
    return sort_unique_values(occurrences.phrase_ids[occurrences.is_maximal | is_multiword].astype(np.uint32))


class _PhraseFinder:
    """The per-position arrays from which the phrases of one batch are found and scored.

    `separators` and `joins_content_words` have shape (position_count + 1,), and item `i` describes the boundary before
    word `i`. The other arrays have shape (position_count,).
    """

    def __init__(self, batch: AnalyzedBatch) -> None:
        tokens = batch.tokens
        features = tokens.lexicon.features
        self.tokens = tokens
        self.is_unspaced = features.is_unspaced[tokens.word_ids]
        self.roles = _compute_contextual_roles(batch)

        self.separators = tokens.separators.copy()
        self.separators[1:][features.is_intra_word_bigram[tokens.word_ids]] = Separator.INTRA_WORD
        # No phrase crosses from a spaced script to an unspaced one, or back.
        inner_separators = self.separators[1:-1]  # a view
        changes_script = self.is_unspaced[1:] != self.is_unspaced[:-1]
        inner_separators[changes_script & (inner_separators < Separator.PUNCTUATION)] = Separator.PUNCTUATION

        is_content_word = self.roles > PhraseRole.CONNECTOR
        is_adjacent = inner_separators <= Separator.SPACE
        self.joins_content_words = np.zeros(len(self.separators), bool)
        self.joins_content_words[1:-1] = is_adjacent & is_content_word[1:] & is_content_word[:-1]

        is_determiner = features.is_determiner[tokens.word_ids]
        self.follows_determiner = np.roll(is_determiner, 1) & (self.separators[:-1] != Separator.SENTENCE_END)

    def find_ngrams(self) -> _Ngrams:
        """Return every n-gram whose roles and separators allow it to be a phrase, shortest first."""
        is_unspaced = self.is_unspaced
        separators_before = self.separators[:-1]
        separators_after = self.separators[1:]
        term_hashes = self.tokens.lexicon.unprefixed_term_hashes[self.tokens.get_position_term_ids()]
        is_letter = self.roles == PhraseRole.LETTER
        is_word = self.roles > PhraseRole.LETTER
        can_start = is_word | (is_letter & (separators_after <= Separator.PATH))
        can_start &= separators_before != Separator.INTRA_WORD
        can_end = is_word | (is_letter & (separators_before <= Separator.PATH))
        can_end &= separators_after != Separator.INTRA_WORD
        can_continue = np.append((self.roles > PhraseRole.NONE) & (separators_before <= Separator.SPACE), False)

        # Start with all unigrams, and extend the remaining n-grams by one word in each iteration.
        first_positions = np.flatnonzero(can_start)
        phrase_ids = term_hashes[first_positions]
        ngrams_by_length = []
        max_length = PHRASE_CONFIG.max_unspaced_characters if is_unspaced.any() else PHRASE_CONFIG.max_words
        for length in range(1, max_length + 1):
            last_positions = first_positions + (length - 1)
            is_complete = can_end[last_positions]
            if length == 1:  # A single letter or unspaced character is not a phrase.
                is_complete &= is_word[last_positions] & ~is_unspaced[last_positions]
            ngrams_by_length.append(
                _Ngrams(first_positions[is_complete], last_positions[is_complete], phrase_ids[is_complete])
            )
            is_below_max_length = is_unspaced[first_positions] | (length < PHRASE_CONFIG.max_words)
            extend_mask = can_continue[last_positions + 1] & is_below_max_length
            first_positions = first_positions[extend_mask]
            phrase_ids = phrase_ids[extend_mask] * HASH_MULTIPLIER + term_hashes[last_positions[extend_mask] + 1]
        return _Ngrams(*map(np.concatenate, zip(*ngrams_by_length, strict=True)))

    def compute_shape_scores(self, first_positions: IntArray, last_positions: IntArray) -> FloatArray:
        """Return the shape score of each n-gram, of shape (ngram_count,). See PhraseConfig for the factors."""
        spaced_word_counts = self._count_separators(Separator.SPACE, first_positions, last_positions) + 1
        # Two unspaced characters count as one word.
        unspaced_word_counts = (last_positions - first_positions + 2) // 2
        word_counts = np.where(self.is_unspaced[first_positions], unspaced_word_counts, spaced_word_counts)
        scores: FloatArray = (
            _LENGTH_FACTORS[word_counts]
            * _FIRST_WORD_FACTORS[self.roles[first_positions]]
            * _LAST_WORD_FACTORS[self.roles[last_positions]]
        )
        is_long_path = self._count_separators(Separator.PATH, first_positions, last_positions) > 1
        scores[is_long_path] *= PHRASE_CONFIG.path_factor
        return scores

    def _count_separators(self, separator: Separator, first_positions: IntArray, last_positions: IntArray) -> IntArray:
        """Return how often `separator` occurs inside each n-gram, of shape (ngram_count,)."""
        cumulative_counts = compute_offsets(self.separators[1:] == separator)
        return cumulative_counts[last_positions] - cumulative_counts[first_positions]


def _compute_contextual_roles(batch: AnalyzedBatch) -> IntArray:
    """Return the PhraseRole at each position, of shape (position_count,): the word's own, adjusted for its context."""
    tokens = batch.tokens
    features = tokens.lexicon.features
    prose = batch.prose
    roles: IntArray = features.role[tokens.word_ids]
    is_attached = (tokens.separators[:-1] <= Separator.PATH) | (tokens.separators[1:] <= Separator.PATH)
    is_letter = roles == PhraseRole.LETTER
    roles[prose.is_stop_word & (roles != PhraseRole.CONNECTOR)] = PhraseRole.NONE
    roles[is_letter] = np.where(is_attached[is_letter], PhraseRole.LETTER, PhraseRole.NONE)

    # "The" may only follow a connector: "tour of the library" is a label, and "stores the schema" a sentence fragment.
    roles[1:][features.is_the[tokens.word_ids[1:]] & (roles[:-1] != PhraseRole.CONNECTOR)] = PhraseRole.NONE

    is_short = tokens.char_lengths <= PHRASE_CONFIG.max_foreign_connector_length
    is_foreign_connector = prose.is_stop_word & ~prose.is_english_stop_word & is_short
    roles[(roles == PhraseRole.NONE) & (is_attached | is_foreign_connector)] = PhraseRole.CONNECTOR
    roles[batch.is_repeated] = PhraseRole.NONE
    return roles
