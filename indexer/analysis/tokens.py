"""Tokenized texts as arrays of word ids, so that each distinct word is analyzed only once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import count

import numpy as np

from indexer.analysis.analyzer import Analyzer, split_words
from indexer.analysis.lexicon import Lexicon, acquire_analysis_cache
from indexer.arrays import IntArray, compact_ids, compute_offsets, compute_row_indices, concatenate_ranges


class Separator(IntEnum):
    """The kind of text between two words, from the weakest boundary to the strongest."""

    INTRA_WORD = 0  # as in part-time
    PATH = 1  # as in scipy.signal
    SPACE = 2
    PUNCTUATION = 3  # such as a comma or a bracket
    SENTENCE_END = 4  # also the end of a line


_WEAK_SEPARATORS = {
    **dict.fromkeys("-‐‑'’&", Separator.INTRA_WORD),
    **dict.fromkeys((".", "/", "::"), Separator.PATH),
    **dict.fromkeys(("", " "), Separator.SPACE),
}
_SENTENCE_TERMINATORS = frozenset("\n.!?。！？")


def classify_separator(text: str) -> Separator:
    """Return the Separator for `text`, the characters between two words."""
    if text in _WEAK_SEPARATORS:
        return _WEAK_SEPARATORS[text]
    if _SENTENCE_TERMINATORS.isdisjoint(text):
        return Separator.PUNCTUATION
    return Separator.SENTENCE_END


@dataclass(frozen=True)
class Tokens:
    """Every word of some texts, in order. A *position* is a word's index in that sequence."""

    lexicon: Lexicon
    word_ids: IntArray  # (position_count,): indices into the lexicon's words
    separators: IntArray  # (position_count + 1,): the Separator before each word, and the one after the last
    text_offsets: IntArray  # (text_count + 1,): the first position of each text
    text_indices: IntArray  # (position_count,): the text that contains each word
    char_starts: IntArray  # (position_count,): character offsets into the concatenated texts
    char_lengths: IntArray  # (position_count,): 1 for a bigram, whose second character is at the next position

    @classmethod
    def from_texts(cls, texts: Iterable[str], analyzers: Sequence[Analyzer]) -> "Tokens":
        """Tokenize `texts`, each with the corresponding item of `analyzers`."""
        # Looking up a new separator string assigns it the next id.
        ids_by_separator: dict[str, int] = defaultdict(count().__next__)
        separator_id_list: list[int] = []
        cache_word_ids: list[int] = []
        word_counts: list[int] = []
        trailing_text = ""
        with acquire_analysis_cache() as cache:
            for text, analyzer in zip(texts, analyzers, strict=True):
                words, separator_texts = split_words(text)
                # What follows the last word of one text is part of the separator before the next word.
                separator_texts[0] = trailing_text + separator_texts[0]
                trailing_text = separator_texts.pop()
                cache_word_ids += cache.get_word_ids(words, analyzer)
                separator_id_list += map(ids_by_separator.__getitem__, separator_texts)
                word_counts.append(len(words))
            unique_cache_ids, word_ids = compact_ids(np.fromiter(cache_word_ids, np.int32), len(cache))
            has_language_prefixes = any(analyzer.language_prefix for analyzer in analyzers)
            lexicon = cache.build_lexicon(unique_cache_ids, has_language_prefixes=has_language_prefixes)

        separator_ids = np.fromiter(separator_id_list, np.int32)
        separator_lengths = np.fromiter(map(len, ids_by_separator), np.int32)
        char_lengths = (lexicon.word_lengths - lexicon.features.is_bigram)[word_ids]
        char_starts = (char_lengths + separator_lengths[separator_ids]).cumsum(dtype=np.int32) - char_lengths

        text_offsets = compute_offsets(word_counts)
        separators = np.empty(len(word_ids) + 1, np.uint8)
        separators[:-1] = np.fromiter(map(classify_separator, ids_by_separator), np.uint8)[separator_ids]
        separators[text_offsets] = Separator.SENTENCE_END
        return cls(
            lexicon=lexicon,
            word_ids=word_ids,
            separators=separators,
            text_offsets=text_offsets,
            text_indices=compute_row_indices(text_offsets),
            char_starts=char_starts,
            char_lengths=char_lengths,
        )

    def get_position_term_ids(self) -> IntArray:
        """Return the id of the term that represents each position in a phrase, of shape (position_count,).

        That is the term of the whole word, or of the first character of a bigram.
        """
        lexicon = self.lexicon
        # The only subword of a bigram is its first character.
        token_ids = lexicon.token_offsets[:-1] + lexicon.features.is_bigram
        return lexicon.token_term_ids[token_ids][self.word_ids]

    def expand_subwords(self) -> tuple[IntArray, IntArray]:
        """Return `(token_ids, positions)` for every whole word, followed by every subword.

        Each has shape (position_count + subword_count,). `token_ids` index `lexicon.normalized_tokens`.
        """
        word_token_ids = self.lexicon.token_offsets[:-1].astype(np.int32)
        word_subword_counts = np.diff(self.lexicon.token_offsets) - 1
        compound_positions = (word_subword_counts > 0)[self.word_ids].nonzero()[0]
        compound_word_ids = self.word_ids[compound_positions]
        subword_counts = word_subword_counts[compound_word_ids]
        subword_token_ids = concatenate_ranges(word_token_ids[compound_word_ids] + 1, subword_counts)
        token_ids = np.concatenate([word_token_ids[self.word_ids], subword_token_ids], dtype=np.int32)
        subword_positions = compound_positions.repeat(subword_counts)
        positions = np.concatenate([np.arange(len(self.word_ids)), subword_positions], dtype=np.int32)
        return token_ids, positions
