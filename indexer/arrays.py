"""NumPy type aliases, and helpers for sorted arrays, ragged arrays and string hashes.

A ragged array has rows of different lengths. As in a CSR matrix, it is stored as one flat array and an array of
`offsets` of shape (row_count + 1,): row `i` is `flat[offsets[i] : offsets[i + 1]]`.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

IntArray = NDArray[np.integer[Any]]
FloatArray = NDArray[np.floating[Any]]
BoolArray = NDArray[np.bool_]
HashArray = NDArray[np.uint64]
Array = NDArray[Any]

# 2^64 divided by the golden ratio: the usual multiplier for combining 64-bit hashes.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MAX_DIRECT_COMPARISONS = 4


def compute_offsets(counts: Array | Sequence[int]) -> IntArray:
    """Return the offsets, of shape (row_count + 1,), of a ragged array whose row `i` has `counts[i]` items."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, dtype=np.int64, out=offsets[1:])
    return offsets


def concatenate_ranges(starts: Array, counts: Array) -> IntArray:
    """Return the concatenation of every `range(starts[i], starts[i] + counts[i])`, of shape (sum(counts),)."""
    offsets = compute_offsets(counts)
    return (starts - offsets[:-1]).repeat(counts) + np.arange(offsets[-1])


def compute_row_indices(offsets: IntArray) -> IntArray:
    """Return the row index of each item of the ragged array with these `offsets`, of shape (item_count,)."""
    return np.arange(len(offsets) - 1, dtype=np.int32).repeat(offsets[1:] - offsets[:-1])


def compute_run_offsets(values: Array) -> IntArray:
    """Return the offsets, of shape (run_count + 1,), of the runs of equal consecutive `values`."""
    is_boundary = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_boundary[1:-1])
    return is_boundary.nonzero()[0]


def sort_unique_values(values: Array) -> Array:
    """Return the unique `values` in ascending order. This is much faster than `np.unique`, which hashes them first."""
    sorted_values = np.sort(values)
    return sorted_values[compute_run_offsets(sorted_values)[:-1]]


def compact_ids(ids: IntArray, id_limit: int) -> tuple[IntArray, IntArray]:
    """Return `(unique_ids, inverse)` like `np.unique`, without sorting. Every id must be in `range(id_limit)`.

    `inverse` has the shape of `ids`, and `unique_ids[inverse]` equals `ids`.
    """
    is_used = np.zeros(id_limit, bool)
    is_used[ids] = True
    unique_ids = is_used.nonzero()[0]
    new_ids = np.empty(id_limit, np.int32)
    new_ids[unique_ids] = np.arange(len(unique_ids))
    return unique_ids, new_ids.take(ids)


def search_sorted(sorted_values: Array, targets: Array) -> tuple[IntArray, BoolArray]:
    """Locate `targets` in `sorted_values`, and return `(indices, found_mask)`, each of shape (target_count,).

    `indices[i]` is valid only where `found_mask[i]` is true.
    """
    if not len(sorted_values):
        return np.zeros(len(targets), np.intp), np.zeros(len(targets), bool)
    indices = np.minimum(sorted_values.searchsorted(targets), len(sorted_values) - 1)
    return indices, sorted_values[indices] == targets


def look_up_values(sorted_keys: Array, values: Array, targets: Array, default: float = 0) -> Array:
    """Return the value of each key in `targets`, or `default` if the key is missing. The shape is (target_count,)."""
    if not len(sorted_keys):
        return np.full(len(targets), default)
    indices, found_mask = search_sorted(sorted_keys, targets)
    return np.where(found_mask, values[indices], default)


def select_top_k_per_row(row_indices: Array, scores: Array, k: int) -> tuple[IntArray, IntArray]:
    """Select the `k` highest-scoring items of each row. `row_indices` and `scores` have shape (item_count,).

    Return `(item_indices, ranks)`, each of shape (selected_count,), ordered by row and then by descending score.
    Ranks start at 0 in each row.
    """
    # NumPy sorts small data types much faster.
    order = np.lexsort((-scores.astype(np.float32), downcast_unsigned(row_indices)))
    row_offsets = compute_run_offsets(row_indices[order])
    ranks = np.arange(len(order)) - row_offsets[:-1].repeat(np.diff(row_offsets))
    keep_mask = ranks < k
    return order[keep_mask], ranks[keep_mask]


def build_dense_matrix(values: Array, row_indices: Array, column_indices: Array, shape: tuple[int, int]) -> Array:
    """Return a matrix of `shape` with `values[i]` at `(row_indices[i], column_indices[i])`, and zeros elsewhere."""
    matrix = np.zeros(shape, values.dtype)
    matrix[row_indices, column_indices] = values
    return matrix


def downcast_unsigned(values: Array) -> IntArray:
    """Return the non-negative integers `values` in the smallest unsigned data type that holds them."""
    return values.astype(np.min_scalar_type(values.max(initial=0)))


def hash_text(text: str) -> int:
    """Return the 64-bit hash that identifies a term, tag or URL in arrays. It is the same on every machine."""
    return xxh3_64_intdigest(text.encode())


def hash_texts(texts: Iterable[str]) -> HashArray:
    """Return `hash_text` of each text, of shape (text_count,), without a Python-level loop."""
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64)


def is_in(values: Array, targets: Array) -> BoolArray:
    """Return `np.isin(values, targets)`. Direct comparison is many times faster for the usual one or two targets."""
    if not 0 < len(targets) <= _MAX_DIRECT_COMPARISONS:
        return np.isin(values, targets)
    mask: BoolArray = reduce(np.logical_or, [values == target for target in targets])
    return mask
