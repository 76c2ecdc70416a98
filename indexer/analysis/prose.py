"""Masks of the stop words in a text, and of the words that are in prose rather than in code, lists or tables."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from indexer.analysis.analyzer import Analyzer, normalize_token
from indexer.analysis.stopwords import get_stop_words
from indexer.analysis.tokens import Separator, Tokens
from indexer.arrays import (
    BoolArray,
    HashArray,
    IntArray,
    compute_offsets,
    hash_texts,
    search_sorted,
    sort_unique_values,
)


@dataclass(frozen=True)
class ProseConfig:
    """The thresholds for inferring a page's language from its stop words, and for classifying a line as prose."""

    # The number of words at the start of a page that decide its language.
    language_sample_words: int = 150
    # A line is prose if it reaches all three minimums.
    min_line_words: int = 10
    min_stop_word_fraction: float = 0.12
    min_space_fraction: float = 0.6  # the fraction of its separators that are a single space


PROSE_CONFIG = ProseConfig()

# A page in one of these languages may occur in a collection of any other language.
_COMMON_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "no", "fi", "hu", "ru", "tr")
# Columns of the stop word table.
_COLLECTION_LANGUAGE_COLUMN = 0
_ENGLISH_COLUMN = 1


@dataclass(frozen=True)
class ProseMasks:
    """Three masks over the words of a batch, each of shape (position_count,)."""

    is_stop_word: BoolArray  # in its page's language, the collection's language or English
    is_english_stop_word: BoolArray
    is_prose: BoolArray

    @classmethod
    def from_tokens(cls, tokens: Tokens, line_ends: IntArray, analyzer: Analyzer) -> "ProseMasks":
        """Classify `tokens`. `line_ends`, of shape (line_count,), has the character offset after each line."""
        stop_word_hashes, stop_word_table = _build_stop_word_table(analyzer.language)
        indices, found_mask = search_sorted(stop_word_hashes, tokens.lexicon.normalized_word_hashes)
        table_rows = ((indices + 1) * found_mask).astype(np.int16)[tokens.word_ids]
        page_columns = _infer_language_columns(tokens, table_rows, stop_word_table)
        is_english_stop_word = stop_word_table[table_rows, _ENGLISH_COLUMN]
        is_stop_word = (
            stop_word_table[table_rows, page_columns[tokens.text_indices]]
            | stop_word_table[table_rows, _COLLECTION_LANGUAGE_COLUMN]
            | is_english_stop_word
        )
        return cls(is_stop_word, is_english_stop_word, _compute_prose_mask(tokens, line_ends, is_stop_word))


@cache
def _build_stop_word_table(language: str) -> tuple[HashArray, BoolArray]:
    """Return `(hashes, table)` for the stop words of `language` and of the common languages.

    `hashes` is sorted. `table` has shape (len(hashes) + 1, language_count): row `i + 1` says which languages have the
    stop word `hashes[i]`, and row 0, which is all false, represents every other word.
    """
    hashes_by_language = [
        hash_texts(map(normalize_token, get_stop_words(code))) for code in (language, *_COMMON_LANGUAGES)
    ]
    all_hashes = sort_unique_values(np.concatenate(hashes_by_language))
    table = np.transpose([np.isin(all_hashes, hashes) for hashes in hashes_by_language])
    return all_hashes, np.pad(table, ((1, 0), (0, 0)))


def _infer_language_columns(tokens: Tokens, table_rows: IntArray, stop_word_table: BoolArray) -> IntArray:
    """Return, for each page, the column of the language with the most stop words at its start: shape (page_count,).

    `table_rows`, of shape (position_count,), has each word's row in `stop_word_table`.
    """
    stop_word_positions = table_rows.nonzero()[0]
    positions_in_page = stop_word_positions - tokens.text_offsets[tokens.text_indices[stop_word_positions]]
    sample_positions = stop_word_positions[positions_in_page < PROSE_CONFIG.language_sample_words]
    page_offsets = sample_positions.searchsorted(tokens.text_offsets)
    page_count = len(tokens.text_offsets) - 1
    stop_word_counts = csr_array(
        (np.ones(len(sample_positions), np.int16), table_rows[sample_positions], page_offsets),
        shape=(page_count, len(stop_word_table)),
    )
    language_scores = stop_word_counts @ stop_word_table
    language_scores[:, _COLLECTION_LANGUAGE_COLUMN] += 1  # a prior in favor of the collection's language
    columns: IntArray = language_scores.argmax(axis=1)
    return columns


def _compute_prose_mask(tokens: Tokens, line_ends: IntArray, is_stop_word: BoolArray) -> BoolArray:
    """Return a mask, of shape (position_count,), of the words whose line is prose."""
    line_offsets = np.append(0, tokens.char_starts.searchsorted(line_ends))
    word_counts = np.diff(line_offsets)

    def count_per_line(mask: BoolArray) -> IntArray:
        counts: IntArray = np.diff(compute_offsets(mask)[line_offsets])
        return counts

    # Unspaced scripts have no stop word list, so all their words count.
    stop_word_counts = count_per_line(is_stop_word | tokens.lexicon.features.is_unspaced[tokens.word_ids])
    space_counts = count_per_line(tokens.separators[:-1] == Separator.SPACE)
    is_prose_line: BoolArray = (
        (word_counts >= PROSE_CONFIG.min_line_words)
        & (stop_word_counts >= PROSE_CONFIG.min_stop_word_fraction * word_counts)
        & (space_counts >= PROSE_CONFIG.min_space_fraction * word_counts)
    )
    return is_prose_line.repeat(word_counts)
