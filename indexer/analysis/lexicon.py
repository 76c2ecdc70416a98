"""The lexicon of some texts (their distinct words, tokens and terms), and the per-process cache that builds it."""

import sys
from array import array
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count, islice

import numpy as np

from indexer.analysis.analyzer import Analyzer, normalize_token, split_subwords, strip_language_prefix
from indexer.analysis.word_features import WordFeatures, compute_topic_weight, compute_word_features
from indexer.arrays import (
    Array,
    FloatArray,
    HashArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
    hash_text,
    hash_texts,
)
from indexer.sequences import MappedSequence

# A cache that has reached this size is discarded after use.
MAX_CACHED_WORDS = 60_000
_MAX_IDLE_CACHES = 2


@dataclass(frozen=True)
class Lexicon:
    """The distinct words of some texts, with their normalized tokens and terms.

    The tokens of word `i` are those in `range(token_offsets[i], token_offsets[i + 1])`: first the whole word, then its
    subwords. Terms are unique, and sorted by hash.
    """

    word_lengths: IntArray  # (word_count,), in characters
    features: WordFeatures[Array]  # each of shape (word_count,)
    normalized_word_hashes: HashArray  # (word_count,)
    token_offsets: IntArray  # (word_count + 1,)
    normalized_tokens: MappedSequence[str]  # (token_count,)
    token_term_ids: IntArray  # (token_count,)
    terms: MappedSequence[str]  # (term_count,)
    term_hashes: HashArray  # (term_count,)
    topic_weights: FloatArray  # (term_count,); see `compute_topic_weight`
    has_language_prefixes: bool  # whether any text is in a language other than the collection's

    @cached_property
    def word_term_ids(self) -> IntArray:
        """The id of each whole word's term, of shape (word_count,)."""
        return self.token_term_ids[self.token_offsets[:-1]]

    @cached_property
    def unprefixed_term_hashes(self) -> HashArray:
        """The hash of each term without its language prefix, of shape (term_count,)."""
        if not self.has_language_prefixes:
            return self.term_hashes
        return hash_texts(map(strip_language_prefix, self.terms))


class AnalysisCache:
    """The analysis of every word seen so far, by word id. It is not thread-safe.

    Every search analyzes the excerpts of its hits, and most of their words recur from one search to the next.
    """

    def __init__(self) -> None:
        # Looking up a new word assigns it the next id. A word has a different id under each analyzer.
        id_counter = count()
        self._word_ids: dict[Analyzer, dict[str, int]] = defaultdict(partial(defaultdict, id_counter.__next__))
        # The columns of a Lexicon, by word:
        self._word_lengths = array("i")
        self._features = bytearray()
        self._normalized_word_hashes = array("Q")
        self._token_offsets = array("q", [0])
        # By token:
        self._tokens: list[str] = []
        self._terms: list[str] = []
        self._term_hashes = array("Q")
        self._topic_weights = array("d")

    def __len__(self) -> int:
        return len(self._word_lengths)

    def get_word_ids(self, words: list[str], analyzer: Analyzer) -> list[int]:
        """Return the id of each of `words`, and analyze those that are new to the cache."""
        ids_by_word = self._word_ids[analyzer]
        previous_size = len(ids_by_word)
        word_ids = list(map(ids_by_word.__getitem__, words))
        new_word_count = len(ids_by_word) - previous_size
        if new_word_count:
            # A dict keeps insertion order, so the new words are its last keys.
            new_words = list(islice(reversed(ids_by_word), new_word_count))
            new_words.reverse()
            self._add_words(new_words, analyzer)
        return word_ids

    def _add_words(self, words: list[str], analyzer: Analyzer) -> None:
        """Analyze `words`, which are in the order of their ids, and append them to the columns."""
        # A word, its token and its term share one string object if they are equal, which halves the memory.
        tokens: list[str] = []
        for word in words:
            token = normalize_token(word)
            tokens.append(word if token == word else token)
            tokens.extend(map(sys.intern, split_subwords(word)))
            self._features.extend(compute_word_features(word, token))
            self._normalized_word_hashes.append(hash_text(token))
            self._token_offsets.append(len(self._tokens) + len(tokens))
        stems = analyzer.stem_tokens(tokens)
        terms = [token if stem == token else stem for token, stem in zip(tokens, stems, strict=True)]
        self._word_lengths.extend(map(len, words))
        self._tokens += tokens
        self._terms += terms
        self._term_hashes.extend(map(hash_text, terms))
        self._topic_weights.extend([compute_topic_weight(term, analyzer) for term in terms])

    def build_lexicon(self, word_ids: IntArray, *, has_language_prefixes: bool) -> Lexicon:
        """Return the lexicon whose word `i` is the cached word `word_ids[i]`. The ids must be unique."""
        cache_offsets = np.asarray(self._token_offsets)
        token_counts = cache_offsets[word_ids + 1] - cache_offsets[word_ids]
        token_ids = concatenate_ranges(cache_offsets[word_ids], token_counts).astype(np.int32)
        term_hashes, first_indices, token_term_ids = np.unique(
            np.asarray(self._term_hashes)[token_ids], return_index=True, return_inverse=True
        )
        term_token_ids = token_ids[first_indices]  # one token for each term
        feature_matrix = np.asarray(self._features).reshape(-1, len(WordFeatures._fields))
        roles, *flag_columns = feature_matrix[word_ids].T
        return Lexicon(
            word_lengths=np.asarray(self._word_lengths)[word_ids],
            features=WordFeatures(roles, *(column > 0 for column in flag_columns)),
            normalized_word_hashes=np.asarray(self._normalized_word_hashes)[word_ids],
            token_offsets=compute_offsets(token_counts),
            normalized_tokens=MappedSequence(self._tokens.__getitem__, token_ids.data),
            token_term_ids=token_term_ids.astype(np.int32),
            terms=MappedSequence(self._terms.__getitem__, term_token_ids.data),
            term_hashes=term_hashes,
            topic_weights=np.asarray(self._topic_weights)[term_token_ids],
            has_language_prefixes=has_language_prefixes,
        )


_idle_caches: deque[AnalysisCache] = deque(maxlen=_MAX_IDLE_CACHES)


@contextmanager
def acquire_analysis_cache() -> Iterator[AnalysisCache]:
    """Provide a cache for the exclusive use of this thread. If none is idle, create one rather than block."""
    try:
        cache = _idle_caches.pop()
    except IndexError:
        cache = AnalysisCache()
    yield cache
    if len(cache) < MAX_CACHED_WORDS:
        _idle_caches.append(cache)
