"""Nearest-neighbor search over quantized embeddings."""

import numpy as np
import pytest

from indexer.index.embeddings import Embeddings, quantize_vectors


def test_binary_code_scan_recalls_the_true_nearest_neighbors():
    vectors = np.random.default_rng(0).normal(size=(20_000, 384)).astype(np.float32)
    vectors[:10] += vectors[10]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    embeddings = Embeddings.from_quantized(np.arange(len(vectors), dtype=np.uint64), quantize_vectors(vectors))
    query_vector = vectors[10]

    nearest_ids = embeddings.find_nearest_sections(query_vector, 100)

    assert set(range(11)) <= set(nearest_ids)
    expected_cosines = vectors[nearest_ids] @ query_vector
    assert embeddings.compute_cosines(nearest_ids, query_vector) == pytest.approx(expected_cosines, abs=0.005)


def test_nearest_have_the_smallest_hamming_distances_across_scan_blocks():
    vectors = np.random.default_rng(0).integers(-127, 128, (70_000, 72), np.int8)
    is_positive = vectors > 0
    binary_codes = np.packbits(is_positive, axis=1)
    embeddings = Embeddings(np.zeros(len(vectors), np.uint64), vectors, np.ones(len(vectors)), binary_codes)
    expected_ids = (is_positive != is_positive[-1]).sum(axis=1).argsort(kind="stable")[:100]
    assert embeddings.find_nearest_sections(vectors[-1].astype(np.float32), 100).tolist() == sorted(expected_ids)
