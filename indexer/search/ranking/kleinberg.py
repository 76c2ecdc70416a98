"""Kleinberg's HITS algorithm, which gives the authority and hub scores of a link graph."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from indexer.arrays import FloatArray

CONVERGENCE_TOLERANCE = 1e-9
BASE_ITERATION_LIMIT = 20
MAX_ITERATIONS = 10_000
MAX_LINK_TRAVERSALS = 500_000_000  # lowers the iteration limit of a graph with many links


class LinkScores(NamedTuple):
    """The result of HITS. Each array has shape (page_count,) and unit length."""

    authorities: FloatArray
    hubs: FloatArray


def compute_authorities_and_hubs(links: csr_array) -> LinkScores:
    """Run HITS by power iteration on `links`, a nonzero adjacency matrix of shape (page_count, page_count)."""
    outgoing = links.astype(np.float64)
    incoming = outgoing.T
    authorities = np.ones(links.shape[0])
    hubs = np.ones(links.shape[0])
    iteration_limit = min(MAX_ITERATIONS, MAX_LINK_TRAVERSALS // (2 * links.nnz) + BASE_ITERATION_LIMIT)
    for _ in range(iteration_limit):
        previous_authorities = authorities
        authorities = incoming @ hubs
        authorities /= np.sqrt(authorities @ authorities)
        hubs = outgoing @ authorities
        hubs /= np.sqrt(hubs @ hubs)
        if np.abs(authorities - previous_authorities).max() < CONVERGENCE_TOLERANCE:
            break
    return LinkScores(authorities, hubs)
