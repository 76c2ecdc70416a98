"""The set of pages that are being ranked, with duplicate collapsing and ordering by score or by date."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from indexer.arrays import FloatArray, IntArray, sort_unique_values
from indexer.index.corpus import Corpus
from indexer.search.backend import Candidates, FacetCounts, LinkedCandidates
from indexer.search.facets import collapse_duplicates, count_collapsed_hits, count_facets
from indexer.search.ranking.scores import select_top_k


@dataclass(frozen=True)
class CandidateSet:
    """A subset of a backend's candidates, sorted by URL unless `take` has reordered them.

    A `scores` argument has shape (len(self),), and an index is a position in this set.
    """

    source: Candidates
    # Shape (candidate_count,): the doc_ids in `source`. They equal the doc_ids of a local corpus. A remote backend's
    # corpus has only the pages that were loaded, and renumbers them.
    candidate_ids: IntArray

    @classmethod
    def from_candidates(cls, candidates: Candidates) -> "CandidateSet":
        """Return the set of all the matching pages in `candidates`."""
        return cls(candidates, candidates.doc_ids)

    def __len__(self) -> int:
        return len(self.candidate_ids)

    def take(self, indices: IntArray) -> "CandidateSet":
        """Return the candidates at `indices`, in that order."""
        return replace(self, candidate_ids=self.candidate_ids[indices])

    def union(self, candidate_ids: IntArray) -> "CandidateSet":
        """Return this set with `candidate_ids` added."""
        return replace(self, candidate_ids=sort_unique_values(np.concatenate([self.candidate_ids, candidate_ids])))

    def load_corpus(self) -> tuple[Corpus, IntArray]:
        """Return a corpus that has these pages, and their doc_ids in it. A remote backend may fetch their text."""
        return self.source.load_corpus(self.candidate_ids)

    def get_pageranks(self, damping: float) -> FloatArray:
        """Return each candidate's PageRank at `damping`. It is 0 without a link graph."""
        if not isinstance(self.source, LinkedCandidates):
            return np.zeros(len(self))
        return self.source.get_pageranks(damping)[self.candidate_ids]

    def count_hits(self) -> int:
        """Return the number of matching pages, with duplicates collapsed."""
        if self.source.facet_counts:
            return self.source.facet_counts.hit_count
        return count_collapsed_hits(self.source.columns, self.candidate_ids)

    def count_facets(self) -> FacetCounts:
        """Return the number of matching pages that have each facet value, with duplicates collapsed."""
        return self.source.facet_counts or count_facets(self.source.columns, self.candidate_ids)

    def find_url_indices(self, urls: Sequence[str]) -> IntArray:
        """Return the indices of the `urls` that are in this set, in their order. The set must be sorted by URL."""
        indices = []
        if urls:
            corpus, doc_ids = self.load_corpus()
            for url in urls:
                index = bisect_left(doc_ids, url, key=lambda doc_id: corpus.get_page(doc_id).url)
                if index < len(doc_ids) and corpus.get_page(doc_ids[index]).url == url:
                    indices.append(index)
        return np.array(indices, int)

    def order_by_score(self, scores: FloatArray, count: int) -> IntArray:
        """Collapse duplicates, and return the indices of the best `count` candidates, best first."""
        indices = collapse_duplicates(self.source.columns, self.candidate_ids, scores)
        return indices[select_top_k(self.candidate_ids[indices], scores[indices], count)]

    def order_by_date(self, scores: FloatArray, *, newest_first: bool) -> IntArray:
        """Collapse duplicates, and return the indices of all that remain, by date and then by score.

        Pages with no date come last.
        """
        indices = collapse_duplicates(self.source.columns, self.candidate_ids, scores)
        corpus, doc_ids = self.load_corpus()
        dates = corpus.layout.page_first_dates[doc_ids[indices]]
        date_keys = -dates if newest_first else dates
        order = np.lexsort((doc_ids[indices], -scores[indices].astype(np.float32), date_keys, dates == 0))
        return indices[order]
