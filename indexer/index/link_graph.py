"""The graph of links between pages, and PageRank."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array

from indexer.arrays import BoolArray, FloatArray, HashArray, IntArray, downcast_unsigned
from indexer.index.array_record import ArrayRecord

DEFAULT_DAMPING = 0.85
_RELATIVE_TOLERANCE = 1e-10


def compute_pagerank(adjacency: csr_array, damping: float) -> FloatArray:
    """Return each page's PageRank, of shape (page_count,), which sums to 1.

    `adjacency` has shape (page_count, page_count), with a row for each linking page.
    """
    page_count = adjacency.shape[0]
    if not adjacency.nnz:
        return np.full(page_count, 1 / max(page_count, 1))
    return compute_pagerank_blockwise([build_transition_matrix(adjacency, damping)], page_count)


def build_transition_matrix(adjacency: csr_array, damping: float) -> csc_array:
    """Return the damped transition probabilities for some rows of the adjacency matrix.

    `adjacency` has shape (source_count, page_count), and the result (page_count, source_count). Each link
    has the value `damping / out_degree`.
    """
    out_degrees = np.diff(adjacency.indptr)
    probabilities = (damping / np.maximum(out_degrees, 1)).repeat(out_degrees)
    return csr_array((probabilities, adjacency.indices, adjacency.indptr), adjacency.shape).T


def compute_pagerank_blockwise(transition_blocks: Sequence[csc_array], page_count: int) -> FloatArray:
    """Return each page's PageRank, of shape (page_count,), holding one of `transition_blocks` in memory at a time.

    The blocks are consecutive columns of the damped transition matrix M. This solves `(I - M) x = 1`, whose
    solution, scaled to sum to 1, is PageRank with the rank of dangling pages distributed uniformly.
    """
    from scipy.sparse.linalg import LinearOperator, gmres

    def multiply_vector(vector: FloatArray) -> FloatArray:
        """Return `(I - M) @ vector`."""
        product = vector
        start = 0
        for block in transition_blocks:
            end = start + block.shape[1]
            product = product - block @ vector[start:end]
            start = end
        return product

    operator = LinearOperator((page_count, page_count), multiply_vector, dtype=np.float64)
    ones = np.ones(page_count)
    # With damping near 1, GMRES takes tens of iterations, where power iteration takes thousands.
    ranks, _ = gmres(operator, ones, x0=ones, rtol=_RELATIVE_TOLERANCE)
    return np.asarray(ranks / ranks.sum())


@dataclass(frozen=True)
class AdjacencyList(ArrayRecord):
    """A directed graph over doc ids, in CSR form.

    Attributes:
        offsets: Shape (page_count + 1,). A page's neighbors are `targets[offsets[doc_id] : offsets[doc_id + 1]]`.
        targets: Shape (link_count,). The doc_id that each link leads to.
    """

    offsets: IntArray
    targets: IntArray

    @classmethod
    def from_matrix(cls, matrix: csr_array) -> "AdjacencyList":
        """Use the sparsity pattern of `matrix`, of shape (page_count, page_count), and ignore its values."""
        return cls(matrix.indptr.astype(np.int32), downcast_unsigned(matrix.indices))

    @cached_property
    def matrix(self) -> csr_array:
        """The adjacency matrix, of shape (page_count, page_count), with 1 for each link."""
        page_count = len(self.offsets) - 1
        ones = np.ones(len(self.targets), np.int8)
        return csr_array((ones, self.targets, self.offsets), (page_count, page_count))

    def count_links(self, page_mask: BoolArray) -> int:
        """Return the number of links that have both ends in `page_mask`, of shape (page_count,)."""
        source_mask = page_mask.repeat(np.diff(self.offsets))
        return int((source_mask & page_mask[self.targets]).sum())

    def __getitem__(self, doc_id: int) -> IntArray:
        return self.targets[self.offsets[doc_id] : self.offsets[doc_id + 1]].astype(np.int32)


@dataclass(frozen=True)
class LinkGraph(ArrayRecord):
    """The links of a collection.

    Attributes:
        outgoing: The pages that each page links to.
        pageranks: Shape (page_count,). PageRank at DEFAULT_DAMPING.
        url_hashes: Shape (url_count,). The sorted hashes of every URL variant by which a link can reach a page.
        url_doc_ids: Shape (url_count,). The page that each of those URLs resolves to.
    """

    outgoing: AdjacencyList
    pageranks: FloatArray
    url_hashes: HashArray
    url_doc_ids: IntArray

    @classmethod
    def from_matrix(cls, adjacency: csr_array, url_hashes: HashArray, url_doc_ids: IntArray) -> "LinkGraph":
        """Build the graph and its PageRank from `adjacency`. `url_hashes` need not be sorted."""
        order = url_hashes.argsort()
        pageranks = compute_pagerank(adjacency, DEFAULT_DAMPING)
        return cls(AdjacencyList.from_matrix(adjacency), pageranks, url_hashes[order], url_doc_ids[order])

    @cached_property
    def incoming(self) -> AdjacencyList:
        """The pages that link to each page."""
        return AdjacencyList.from_matrix(self.outgoing.matrix.T.tocsr())
