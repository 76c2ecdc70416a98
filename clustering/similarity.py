"""Pairwise similarity of documents: the plain cosine, and the combined similarity that the `auto` method uses."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from clustering.base import FLOAT32_EPSILON, Array

# A term whose document frequency exceeds `n_documents` divided by this is faster to multiply as a dense column.
_DENSE_TERM_DIVISOR = 24
_MAX_DOCUMENTS_ALL_DENSE = 96  # up to this many documents, every shared term is dense
_MAX_DENSE_CELLS = 8_000_000


@dataclass(frozen=True, slots=True)
class SimilarityConfig:
    """The parameters of the combined similarity. Weights are relative to the excerpts' cosine, which has weight 1."""

    # A whole page is far more informative than its excerpt, where the two are about the same subject.
    page_weight: float = 8.0
    embedding_weight: float = 0.7
    # The fraction of the mean embedding that is subtracted from each, since all are close to the query.
    embedding_centering: float = 0.6


SIMILARITY_CONFIG = SimilarityConfig()


class ClusteringFeatures(NamedTuple):
    """The input of the `auto` method.

    Attributes:
        excerpt_vectors: Shape (n_documents, n_excerpt_terms). The term weights of the text around the query's match.
        page_vectors: Shape (n_documents, n_page_terms). The term weights of the whole document.
        coherence: Shape (n_documents,). From 0 to 1, how far the whole document shares its excerpt's subject.
        fraction_outside_excerpt: Shape (n_documents,). The fraction of the document's words not in its excerpt.
        embeddings: Shape (n_documents, n_dimensions). The embedding of the best section, if there is a model.
        is_weak: Shape (n_documents,). A weak document can join a cluster, but does not affect its centroid.
        best_hit_index: The index of the top-ranked document, or None if the documents are not ranked.
    """

    excerpt_vectors: csr_array
    page_vectors: csr_array
    coherence: Array
    fraction_outside_excerpt: Array
    embeddings: Array | None
    is_weak: Array
    best_hit_index: int | None


class CombinedSimilarity(NamedTuple):
    """The result of `compute_combined_similarity`.

    Attributes:
        matrix: Shape (n_documents, n_documents), with a zero diagonal.
        shared_term_fraction: Shape (n_documents,). The fraction of a vector's norm in terms that others share.
    """

    matrix: Array
    shared_term_fraction: Array


def compute_similarity_matrix(vectors: csr_array) -> Array:
    """Return the dot product of every pair of rows of `vectors`, of shape (n_documents, n_documents)."""
    dot_products = compute_shared_dot_products(vectors).astype(np.float64)
    np.fill_diagonal(dot_products, vectors.astype(np.float64).power(2).sum(axis=1))
    return dot_products


def compute_shared_dot_products(vectors: csr_array) -> Array:
    """Return the dot product of every pair of rows of `vectors`, over only the terms that two or more rows have.

    The result is float32, of shape (n_documents, n_documents). Only its diagonal differs from the full product.
    """
    n_documents = vectors.shape[0]
    _, term_ids, document_frequencies = np.unique(vectors.indices, return_inverse=True, return_counts=True)
    row_indices = _compute_row_indices(vectors)

    max_sparse_frequency = n_documents // _DENSE_TERM_DIVISOR if n_documents > _MAX_DOCUMENTS_ALL_DENSE else 1
    is_dense_term = document_frequencies > max_sparse_frequency
    is_dense_term &= is_dense_term.cumsum() * n_documents <= _MAX_DENSE_CELLS
    dense_columns = is_dense_term.cumsum() - 1
    dense_mask = is_dense_term[term_ids]
    dense_part = np.zeros((n_documents, is_dense_term.sum()), np.float32)
    dense_part[row_indices[dense_mask], dense_columns[term_ids[dense_mask]]] = vectors.data[dense_mask]
    dot_products: Array = dense_part @ dense_part.T

    sparse_mask = (document_frequencies > 1)[term_ids] & ~dense_mask
    if sparse_mask.any():
        coordinates = (row_indices[sparse_mask], term_ids[sparse_mask])
        sparse_part = csr_array((vectors.data[sparse_mask], coordinates), (n_documents, len(document_frequencies)))
        dot_products += (sparse_part @ sparse_part.T).toarray()
    return dot_products


def compute_combined_similarity(features: ClusteringFeatures) -> CombinedSimilarity:
    """Return a weighted mean of three cosines: of the excerpts, of the whole pages, and of the embeddings."""
    similarity, excerpt_shared_fractions = _compute_shared_cosines(features.excerpt_vectors)
    page_cosines, page_shared_fractions = _compute_shared_cosines(features.page_vectors)
    page_weights = SIMILARITY_CONFIG.page_weight * features.coherence * np.cbrt(features.fraction_outside_excerpt)
    page_weights = page_weights.astype(np.float32)
    similarity += page_cosines * np.sqrt(np.outer(page_weights, page_weights))
    total_weights = 1 + page_weights
    if features.embeddings is not None:
        mean_embedding = features.embeddings.mean(axis=0)
        centered_embeddings = features.embeddings - SIMILARITY_CONFIG.embedding_centering * mean_embedding
        centered_embeddings /= np.linalg.norm(centered_embeddings, axis=1, keepdims=True) + FLOAT32_EPSILON
        # Squaring reduces the cosine of unrelated texts to nearly 0, as it is for their term vectors.
        squared_cosines = np.maximum(centered_embeddings @ centered_embeddings.T, 0) ** 2
        similarity += SIMILARITY_CONFIG.embedding_weight * squared_cosines
        total_weights += SIMILARITY_CONFIG.embedding_weight
    similarity /= np.sqrt(np.outer(total_weights, total_weights))
    np.fill_diagonal(similarity, 0)
    shared_fractions = (excerpt_shared_fractions + page_weights * page_shared_fractions) / (1 + page_weights)
    return CombinedSimilarity(similarity, shared_fractions)


def _compute_shared_cosines(vectors: csr_array) -> tuple[Array, Array]:
    """Return the cosine matrix over only the shared terms, and the fraction of each row's norm that is in them."""
    cosines = compute_shared_dot_products(vectors)
    shared_norms = np.sqrt(cosines.diagonal()) + np.float32(FLOAT32_EPSILON)
    cosines /= shared_norms
    cosines /= shared_norms[:, None]
    squared_norms = np.bincount(_compute_row_indices(vectors), vectors.data**2, vectors.shape[0])
    return cosines, shared_norms / (np.sqrt(squared_norms) + FLOAT32_EPSILON)


def _compute_row_indices(vectors: csr_array) -> Array:
    """Return the row of each stored entry of `vectors`, of shape (vectors.nnz,)."""
    return np.arange(vectors.shape[0]).repeat(np.diff(vectors.indptr))
