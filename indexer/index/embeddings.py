"""The quantized embedding of each section, and approximate nearest-neighbor search over them."""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from indexer.arrays import Array, FloatArray, HashArray, IntArray, search_sorted
from indexer.index.array_record import ArrayRecord

_SCAN_BLOCK_SIZE = 32_768  # sections, so that the intermediate arrays fit in the CPU cache
_QUERY_CACHE_SIZE = 8
_MAX_INT8 = 127
_BYTES_PER_UINT64 = 8


@dataclass(frozen=True)
class Embeddings(ArrayRecord):
    """A unit vector for each section, quantized to int8. The row of a section not yet embedded is all zeros.

    Attributes:
        keys: Shape (section_count,). The hash of the text that was encoded.
        quantized_vectors: Shape (section_count, dimension_count). See `quantize_vectors`.
        scales: Shape (section_count,). The factor that restores each quantized vector to unit length.
        binary_codes: Shape (section_count, ceil(dimension_count / 8)). The packed sign bits of each vector.
    """

    keys: HashArray
    quantized_vectors: IntArray
    scales: FloatArray
    binary_codes: Array

    @classmethod
    def from_quantized(cls, keys: HashArray, quantized_vectors: Array) -> "Embeddings":
        """Derive the scales and binary codes of `quantized_vectors`, of shape (len(keys), dimension_count)."""
        norms = np.linalg.norm(quantized_vectors.astype(np.float32), axis=1)
        scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        return cls(keys, quantized_vectors, scales, np.packbits(quantized_vectors > 0, axis=1))

    @classmethod
    def create_empty(cls, dimension_count: int) -> "Embeddings":
        """Return embeddings with no sections."""
        return cls.from_quantized(np.empty(0, np.uint64), np.empty((0, dimension_count), np.int8))

    @cached_property
    def _key_index(self) -> tuple[HashArray, IntArray]:
        """The sorted keys, and the section id of each."""
        order = self.keys.argsort()
        return self.keys[order], order

    @cached_property
    def query_cache(self) -> deque[tuple[str, FloatArray, IntArray]]:
        """A cache of `(text, vector, nearest_section_ids)`. Most search-as-you-type requests repeat a query."""
        return deque(maxlen=_QUERY_CACHE_SIZE)

    def look_up_quantized_vectors(self, keys: HashArray) -> Array:
        """Return the quantized vectors of `keys`, of shape (len(keys), dimension_count). Unknown keys get zeros."""
        sorted_keys, section_ids = self._key_index
        indices, found_mask = search_sorted(sorted_keys, keys)
        vectors = np.zeros((len(keys), self.quantized_vectors.shape[1]), np.int8)
        vectors[found_mask] = self.quantized_vectors[section_ids[indices[found_mask]]]
        return vectors

    def get_vectors(self, section_ids: IntArray) -> FloatArray:
        """Return the unit vectors of `section_ids`, of shape (len(section_ids), dimension_count)."""
        vectors: FloatArray = self.quantized_vectors[section_ids] * self.scales[section_ids, None]
        return vectors

    def compute_cosines(self, section_ids: IntArray, query_vector: FloatArray) -> FloatArray:
        """Return the cosine of each of `section_ids` with `query_vector`, a unit vector of shape (dimension_count,)."""
        dot_products = self.quantized_vectors[section_ids].astype(np.float32) @ query_vector
        cosines: FloatArray = dot_products * self.scales[section_ids]
        return cosines

    def find_nearest_sections(self, query_vector: FloatArray, count: int) -> IntArray:
        """Return the sorted ids of the `count` sections whose binary codes are nearest to that of `query_vector`.

        They include nearly all of the `count / 10` nearest by cosine. Unlike a graph index, a scan by Hamming
        distance needs no build step, and its result does not depend on the order in which sections were added.
        """
        section_ids, code_columns = self._scan_table
        if len(section_ids) <= count:
            return section_ids
        query_column = _to_uint64_rows(np.packbits(query_vector > 0)[None]).T
        distances = _compute_hamming_distances(code_columns, query_column)
        # NumPy vectorizes `partition` for int32, and not for uint16.
        max_distance = np.partition(distances.astype(np.int32), count - 1)[count - 1]
        candidates = np.flatnonzero(distances <= max_distance)
        nearest_indices = candidates[distances[candidates].argsort(kind="stable")[:count]]
        nearest_section_ids: IntArray = np.sort(section_ids[nearest_indices])
        return nearest_section_ids

    @cached_property
    def _scan_table(self) -> tuple[IntArray, Array]:
        """The sections that `find_nearest_sections` can return, and their codes. The default is every section."""
        return self._build_scan_table(np.arange(len(self.binary_codes)))

    def _build_scan_table(self, section_ids: IntArray) -> tuple[IntArray, Array]:
        """Return `section_ids` and their binary codes, of shape (uint64_count, len(section_ids))."""
        return section_ids, np.ascontiguousarray(_to_uint64_rows(self.binary_codes[section_ids]).T)

    def restrict_to_sections(self, section_ids: IntArray) -> "Embeddings":
        """Return a view of the same embeddings, in which `find_nearest_sections` returns only `section_ids`."""
        restricted = replace(self)
        object.__setattr__(restricted, "_scan_table", self._build_scan_table(section_ids))
        return restricted


def _compute_hamming_distances(code_columns: Array, query_column: Array) -> Array:
    """Return the distance from `query_column`, of shape (uint64_count, 1), to each column of `code_columns`."""
    distances = np.empty(code_columns.shape[1], np.uint16)
    for start in range(0, len(distances), _SCAN_BLOCK_SIZE):
        block = slice(start, start + _SCAN_BLOCK_SIZE)
        np.bitwise_count(code_columns[:, block] ^ query_column).sum(axis=0, dtype=np.uint16, out=distances[block])
    return distances


def _to_uint64_rows(binary_codes: Array) -> Array:
    """Return rows of packed bits as rows of uint64, padded with zeros."""
    padding_bytes = -binary_codes.shape[1] % _BYTES_PER_UINT64
    return np.pad(binary_codes, ((0, 0), (0, padding_bytes))).view(np.uint64)


def quantize_vectors(vectors: FloatArray) -> Array:
    """Return `vectors`, of shape (..., dimension_count), as int8, each scaled to a largest magnitude of 127."""
    scales = _MAX_INT8 / np.abs(vectors).max(axis=-1, keepdims=True)
    quantized: Array = np.rint(vectors * scales).astype(np.int8)
    return quantized
