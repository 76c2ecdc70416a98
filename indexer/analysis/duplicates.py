"""Detection of exact and near duplicates: one document at several URLs.

Pages with the same text are exact duplicates. A page that is only similar to another may have unique content, so it
is a near duplicate only if it also has a *duplicate hint*: its title marks it as a print version, for example, or its
URL as another version of a manual.

Near duplicates are found by one-permutation MinHash over three-word shingles, with locality-sensitive hashing on bands
of the sketch. All pages of a group are duplicates of each other, so a search may show any one of them.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_64

from indexer.analysis.analyzer import normalize_text
from indexer.analysis.tokens import Tokens
from indexer.arrays import HASH_MULTIPLIER, Array, compute_run_offsets, hash_texts
from indexer.models import Content, Page
from indexer.urls import parse_url_version, strip_url_version


@dataclass(frozen=True)
class DuplicateConfig:
    """The thresholds of near-duplicate detection."""

    # The minimum estimated Jaccard similarity of two pages' shingles.
    min_similarity: float = 0.8
    # Shorter pages are never near duplicates, since a few different words change their meaning.
    min_word_count: int = 40
    # The number of sketch bins in a band. Two pages are compared only if they agree on a whole band.
    bins_per_band: int = 4
    # `max_group_size` and `max_groups_per_band` bound the number of comparisons for one page.
    max_group_size: int = 2000
    max_groups_per_band: int = 4


DUPLICATE_CONFIG = DuplicateConfig()
# The approximate number of pages whose sketches are in memory at once.
COMPARISON_BATCH_SIZE = 5000

# Sketches are stored, so these constants are part of the index format.
_SHINGLE_LENGTH = 3  # words
_BIN_BITS = 6
SKETCH_BIN_COUNT = 1 << _BIN_BITS
_BIN_SHIFT = np.uint64(64 - _BIN_BITS)  # The top bits of a shingle's hash select its bin.
_VALUE_SHIFT = np.uint64(20)  # The 32 bits from here up are its value in that bin.
_XORSHIFT_BITS = np.uint64(29)
_EMPTY_BIN = np.uint32(0xFFFFFFFF)

_DUPLICATE_HINT_WORDS = frozenset("print printable printer friendly version view copy mirror mobile amp".split())
_VERSION = re.compile(r"\bv?\d+(?:\.\d+)+\b(?!\.)|\b(?:latest|stable|dev)\b", re.IGNORECASE)
# A line that says only when or where a web page was generated.
_TIMESTAMP_LINE = re.compile(
    r"^(?:(?:printed|generated|retrieved|accessed|downloaded) (?:on|at|from)|last (?:updated|modified)|print this page)"
    r"\b.{,100}\n",
    re.IGNORECASE | re.MULTILINE,
)


def compute_minhash_sketches(tokens: Tokens, in_title: Array) -> Array:
    """Return the MinHash sketch of each page's text, of shape (page_count, bin_count).

    `in_title` has shape (position_count,), and masks the words to leave out.
    """
    page_count = len(tokens.text_offsets) - 1
    page_indices = tokens.text_indices
    term_hashes = tokens.lexicon.term_hashes[tokens.lexicon.word_term_ids][tokens.word_ids]
    shingle_hashes = term_hashes * HASH_MULTIPLIER
    for lag in range(1, _SHINGLE_LENGTH):
        # A shingle does not cross from one page to the next, or from a title to the text.
        is_same_field = (page_indices[lag:] == page_indices[:-lag]) & (in_title[lag:] == in_title[:-lag])
        shingle_hashes[lag:] += term_hashes[:-lag] * is_same_field
        shingle_hashes ^= shingle_hashes >> _XORSHIFT_BITS
        shingle_hashes *= HASH_MULTIPLIER

    body_hashes = shingle_hashes[~in_title]
    bin_indices = page_indices[~in_title] * SKETCH_BIN_COUNT + (body_hashes >> _BIN_SHIFT).astype(np.int32)
    sketches = np.full(page_count * SKETCH_BIN_COUNT, _EMPTY_BIN)
    np.minimum.at(sketches, bin_indices, (body_hashes >> _VALUE_SHIFT).astype(np.uint32))
    return sketches.reshape(page_count, SKETCH_BIN_COUNT)


def compute_content_hash(content: Content) -> int:
    """Return a hash that is equal for exact duplicates. A file's title may be only its name, so it is ignored."""
    page = content.page
    identity: object = ""
    if page.kind == "html":
        identity = page.short_title
    elif page.kind == "record":  # A record's text has its values, but not their column names.
        identity = (page.short_title, sorted(page.fields.items()))
    elif page.kind in ("eml", "msg"):  # The same text sent twice is two messages.
        identity = (page.title, page.identifier)
    hasher = xxh3_64(f"{identity}\n".encode())
    for section in content.sections:
        text = _TIMESTAMP_LINE.sub("", section.text) if page.kind == "html" else section.text
        hasher.update(text.replace("\n", " ").encode())
    return hasher.intdigest()


def group_duplicates(
    pages: Sequence[Page],
    content_hashes: Array,
    sketches: Array | Sequence[Array],
    word_counts: Array,
    *,
    requires_duplicate_hint: bool = True,
) -> Array:
    """Return, for each page, the doc_id of the first page in its group of duplicates. The shape is (page_count,).

    A page without duplicates is its own group. `content_hashes`, `sketches` and `word_counts` have one item per page.
    If `requires_duplicate_hint` is false, similarity alone is sufficient. That suits a caller that hides no pages.
    """
    _, unique_doc_ids, unique_indices = np.unique(content_hashes, return_index=True, return_inverse=True)
    is_long_enough = word_counts[unique_doc_ids] >= DUPLICATE_CONFIG.min_word_count
    candidate_doc_ids = np.sort(unique_doc_ids[is_long_enough])

    first_doc_ids = np.arange(len(pages), dtype=np.int32)
    for partition in _partition_by_title(pages, candidate_doc_ids):
        doc_ids = [doc_id for doc_id in partition.tolist() if pages[doc_id].kind == "html"]
        if not doc_ids:
            continue
        partition_sketches = np.array([sketches[doc_id] for doc_id in doc_ids])
        for doc_id, first_doc_id in _find_near_duplicates(pages, doc_ids, partition_sketches, requires_duplicate_hint):
            first_doc_ids[doc_id] = first_doc_id
    return first_doc_ids[unique_doc_ids[unique_indices]]


def _make_title_key(page: Page) -> str:
    """Return the normalized title of `page` without duplicate hints. Only pages with equal keys are compared.

    A duplicate keeps its title, whereas a different page from the same template does not.
    """
    title = page.short_title
    if parse_url_version(page.url):
        title = _VERSION.sub("", title)
    return " ".join(token for token in normalize_text(title).split() if token not in _DUPLICATE_HINT_WORDS)


def _has_duplicate_hint(page: Page, other_page: Page) -> bool:
    """Return whether the URLs or titles of two pages with the same title key mark them as one document."""
    if parse_url_version(page.url) != parse_url_version(other_page.url):
        return strip_url_version(page.url) == strip_url_version(other_page.url)
    return normalize_text(page.short_title) != normalize_text(other_page.short_title)


def _partition_by_title(pages: Sequence[Page], doc_ids: Array) -> list[Array]:
    """Split `doc_ids` into partitions of about COMPARISON_BATCH_SIZE. Equal title keys stay together, in order."""
    if len(doc_ids) <= COMPARISON_BATCH_SIZE:
        return [doc_ids]
    partition_count = len(doc_ids) // COMPARISON_BATCH_SIZE + 1
    partition_ids = hash_texts(_make_title_key(pages[doc_id]) for doc_id in doc_ids) % partition_count
    order = partition_ids.argsort(kind="stable")
    return np.split(doc_ids[order], compute_run_offsets(partition_ids[order])[1:-1])


def _find_near_duplicates(
    pages: Sequence[Page], doc_ids: list[int], sketches: Array, requires_duplicate_hint: bool
) -> Iterator[tuple[int, int]]:
    """Yield `(doc_id, first_doc_id)` for each of `doc_ids` that joins the group of an earlier one.

    `sketches` has shape (len(doc_ids), bin_count). A group is a list of indices into `doc_ids` and `sketches`.
    """

    def can_join_group(index: int, group: list[int]) -> bool:
        if len(group) >= DUPLICATE_CONFIG.max_group_size or not _is_similar_to_all(sketches[index], sketches[group]):
            return False
        if not requires_duplicate_hint:
            return True
        page = pages[doc_ids[index]]
        return all(_has_duplicate_hint(page, pages[doc_ids[member]]) for member in group)

    buckets: dict[tuple[str, int], list[list[int]]] = {}  # groups by title key and band hash
    for index, band_hashes in _find_shared_bands(sketches).items():
        title_key = _make_title_key(pages[doc_ids[index]])
        candidate_groups = {}  # by first member
        for band_hash in band_hashes:
            bucket = buckets.get((title_key, band_hash), [])
            for group in bucket[-DUPLICATE_CONFIG.max_groups_per_band :]:
                candidate_groups[group[0]] = group

        groups_in_order = (candidate_groups[first_member] for first_member in sorted(candidate_groups))
        matching_group = next((group for group in groups_in_order if can_join_group(index, group)), None)
        if matching_group is not None:
            matching_group.append(index)
            yield doc_ids[index], doc_ids[matching_group[0]]
        elif title_key:
            new_group = [index]
            for band_hash in band_hashes:
                buckets.setdefault((title_key, band_hash), []).append(new_group)


def _find_shared_bands(sketches: Array) -> dict[int, list[int]]:
    """Map the index of each sketch, in ascending order, to the hashes of its bands that another sketch also has.

    Near duplicates almost always share a band. Sketches that share none are omitted.
    """
    bins_per_band = DUPLICATE_CONFIG.bins_per_band
    band_count = SKETCH_BIN_COUNT // bins_per_band
    bin_multipliers = HASH_MULTIPLIER ** np.arange(1, bins_per_band + 1, dtype=np.uint64)
    weighted_bins = sketches.reshape(-1, band_count, bins_per_band) * bin_multipliers
    # Adding the band's index distinguishes equal values in different bands. The shape is (sketch_count * band_count,).
    band_hashes = (weighted_bins.sum(axis=2) + np.arange(band_count, dtype=np.uint64)).ravel()

    order = band_hashes.argsort()
    run_lengths = np.diff(compute_run_offsets(band_hashes[order]))
    shared_indices = np.sort(order[(run_lengths > 1).repeat(run_lengths)])
    sketch_indices = shared_indices // band_count
    shared_bands: dict[int, list[int]] = {}
    for sketch_index, band_hash in zip(sketch_indices.tolist(), band_hashes[shared_indices].tolist(), strict=True):
        shared_bands.setdefault(sketch_index, []).append(band_hash)
    return shared_bands


def _is_similar_to_all(sketch: Array, other_sketches: Array) -> bool:
    """Return whether `sketch`, of shape (bin_count,), reaches `min_similarity` with every row of `other_sketches`."""
    is_filled = (sketch != _EMPTY_BIN) | (other_sketches != _EMPTY_BIN)
    matching_bin_counts = ((sketch == other_sketches) & is_filled).sum(axis=1)
    return bool((matching_bin_counts >= DUPLICATE_CONFIG.min_similarity * is_filled.sum(axis=1)).all())
