"""The collection's normalized, unstemmed words, for prefix queries, autocomplete and spelling correction."""

import heapq
import io
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from operator import itemgetter

import numpy as np
from scipy.sparse import csr_array

from indexer.analysis.tokens import Tokens
from indexer.arrays import BoolArray, IntArray, compute_offsets, downcast_unsigned, sort_unique_values
from indexer.compression import compress, decompress
from indexer.index.array_record import ArrayRecord, StringArray

_MERGE_BATCH_SIZE = 100_000  # words


@dataclass(frozen=True)
class TermLookupConfig:
    """The thresholds of fuzzy and infix lookups, in characters."""

    # A shorter word is corrected by at most one edit.
    min_length_for_two_edits: int = 7
    # An infix must start at this offset in a word, or later.
    min_infix_offset: int = 3


TERM_LOOKUP_CONFIG = TermLookupConfig()


def get_max_edit_distance(word: str) -> int:
    """Return the maximum edit distance between `word` and a spelling correction of it."""
    return 1 if len(word) < TERM_LOOKUP_CONFIG.min_length_for_two_edits else 2


def filter_by_edit_distance(word: str, document_frequencies: dict[str, int]) -> dict[str, int]:
    """Return the items of `document_frequencies` whose keys are within `get_max_edit_distance` of `word`."""
    from rapidfuzz import distance, process

    matches = process.extract(
        word,
        document_frequencies.keys(),
        scorer=distance.OSA.distance,
        score_cutoff=get_max_edit_distance(word),
        limit=None,
    )
    return {match: document_frequencies[match] for match, _, _ in matches}


def is_correctable(word: str) -> bool:
    """Return whether `word` has only letters and underscores. Numbers and codes are never corrected."""
    return word.replace("_", "").isalpha()


@dataclass(frozen=True)
class SegmentTermDictionary(ArrayRecord):
    """The distinct words of one segment, with the pages that contain each.

    Attributes:
        compressed_words: Shape (byte_count,). The sorted words, joined by newlines and compressed.
        document_frequencies: Shape (distinct_word_count,). The number of pages that contain each word.
        compressed_doc_id_gaps: Shape (byte_count,). Each word's delta-encoded doc ids, as compressed uint32.
    """

    compressed_words: IntArray
    document_frequencies: IntArray
    compressed_doc_id_gaps: IntArray

    @classmethod
    def from_tokens(cls, tokens: Tokens) -> "SegmentTermDictionary":
        """Collect the words and subwords of `tokens`, which has one text for each page."""
        normalized_tokens = list(tokens.lexicon.normalized_tokens)
        id_by_word = {word: word_id for word_id, word in enumerate(sorted(set(normalized_tokens)))}
        token_ids, positions = tokens.expand_subwords()
        word_ids = np.fromiter(map(id_by_word.__getitem__, normalized_tokens), np.int32)[token_ids]
        doc_ids = tokens.text_indices[positions]
        shape = (len(id_by_word), len(tokens.text_offsets))
        incidence = csr_array((np.ones(len(word_ids), bool), (word_ids, doc_ids)), shape)
        gaps = np.diff(incidence.indices, prepend=0)
        row_starts = incidence.indptr[:-1]
        gaps[row_starts] = incidence.indices[row_starts]  # each word's first doc_id is stored in full
        return cls(
            compressed_words=np.frombuffer(compress("\n".join(id_by_word).encode()), np.uint8),
            document_frequencies=downcast_unsigned(np.diff(incidence.indptr)),
            compressed_doc_id_gaps=np.frombuffer(compress(gaps.astype("<u4").tobytes()), np.uint8),
        )

    def iter_masked_word_frequencies(self, page_mask: BoolArray) -> Iterator[tuple[bytes, int]]:
        """Yield each word with its document frequency in `page_mask`, of shape (page_count,), unless that is 0."""
        offsets = compute_offsets(self.document_frequencies)
        gap_sums = compute_offsets(np.frombuffer(decompress(self.compressed_doc_id_gaps.tobytes()), "<u4"))
        doc_ids = gap_sums[1:] - gap_sums[offsets[:-1]].repeat(self.document_frequencies)
        counts = np.diff(compute_offsets(page_mask[doc_ids])[offsets]).tolist()
        return ((word, count) for (word, _), count in zip(self.iter_word_frequencies(), counts, strict=True) if count)

    def iter_word_frequencies(self) -> Iterator[tuple[bytes, int]]:
        """Yield each word with its document frequency, in sorted order."""
        lines = io.BytesIO(decompress(self.compressed_words.tobytes()))
        words = (line.rstrip(b"\n") for line in lines)
        return zip(words, self.document_frequencies.data, strict=True)


@dataclass(frozen=True)
class TermDictionary(ArrayRecord):
    """The distinct words of the whole collection. No method returns a word whose document frequency is 0.

    Attributes:
        words: The words, sorted.
        document_frequencies: Shape (len(words),). The number of pages that contain each word.
    """

    words: StringArray
    document_frequencies: IntArray

    @classmethod
    def merge_segments(cls, segments: Iterable[SegmentTermDictionary]) -> Iterator["TermDictionary"]:
        """Yield the union of `segments` in consecutive batches, for `save_concatenated`. The last batch is empty."""
        entries = heapq.merge(*(segment.iter_word_frequencies() for segment in segments))
        word_frequencies = _sum_frequencies(entries)
        while True:
            batch = dict(islice(word_frequencies, _MERGE_BATCH_SIZE))
            yield cls(StringArray.from_strings(list(batch)), np.array(list(batch.values()), np.int32))
            if not batch:
                return

    def subtract(self, word_counts: Mapping[bytes, int]) -> "TermDictionary":
        """Return a copy whose document frequencies are reduced by `word_counts`, whose keys must be in `words`."""
        frequencies = np.array(self.document_frequencies)
        for word, count in word_counts.items():
            frequencies[bisect_left(self.words, word)] -= count
        return TermDictionary(self.words, frequencies)

    def _find_prefix_range(self, prefix: str) -> range:
        """Return the ids of the words that start with `prefix`."""
        encoded_prefix = prefix.encode()
        upper_bound = encoded_prefix + b"\xff"  # UTF-8 never has this byte
        return range(bisect_left(self.words, encoded_prefix), bisect_left(self.words, upper_bound))

    def _decode_words(self, word_ids: Iterable[int]) -> list[str]:
        """Return the words of `word_ids` that occur on at least one page."""
        return [self.words[word_id].decode() for word_id in word_ids if self.document_frequencies[word_id]]

    def find_by_prefix(self, prefix: str) -> list[str]:
        """Return the words that start with `prefix`, sorted."""
        return self._decode_words(self._find_prefix_range(prefix))

    def find_by_infix(self, infix: str) -> list[str]:
        """Return the words that contain `infix` at `min_infix_offset` or later, sorted."""
        matches = re.finditer(re.escape(infix.encode()), self.words.data.data)
        match_offsets = np.array([match.start() for match in matches], int)
        word_ids = compute_offsets(self.words.lengths).searchsorted(match_offsets, "right") - 1
        candidates = self._decode_words(sort_unique_values(word_ids).tolist())
        return [word for word in candidates if infix in word[TERM_LOOKUP_CONFIG.min_infix_offset :]]

    def complete_prefix(self, prefix: str, limit: int) -> list[str]:
        """Return up to `limit` words that start with `prefix`, most frequent first."""
        word_ids = self._find_prefix_range(prefix)
        frequencies = self.document_frequencies[word_ids.start : word_ids.stop]
        top_indices = np.argsort(-frequencies, kind="stable")[:limit]
        return self._decode_words(word_ids[index] for index in top_indices.tolist())

    @cached_property
    def _corrections_by_length(self) -> dict[int, dict[str, int]]:
        """The document frequency of each word that can be suggested, grouped by the word's length."""
        frequencies_by_length: dict[int, dict[str, int]] = {}
        for word_id, frequency in enumerate(self.document_frequencies.data):
            word = self.words[word_id].decode()
            if frequency and is_correctable(word):
                frequencies_by_length.setdefault(len(word), {})[word] = frequency
        return frequencies_by_length

    def find_similar_words(self, word: str) -> dict[str, int]:
        """Return the document frequency of each correctable word within `get_max_edit_distance` of `word`."""
        max_distance = get_max_edit_distance(word)
        similar_words: dict[str, int] = {}
        for length in range(len(word) - max_distance, len(word) + max_distance + 1):
            similar_words |= filter_by_edit_distance(word, self._corrections_by_length.get(length, {}))
        return similar_words


def _sum_frequencies(sorted_entries: Iterable[tuple[bytes, int]]) -> Iterator[tuple[bytes, int]]:
    """Yield each distinct word of `sorted_entries` with the sum of its frequencies."""
    for word, entries in groupby(sorted_entries, itemgetter(0)):
        yield word, sum(frequency for _, frequency in entries)
