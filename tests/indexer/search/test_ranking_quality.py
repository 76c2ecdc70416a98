"""Lower bounds on ranking quality for the sample site, slightly under the measured values."""

from statistics import fmean

from tests.support import REPOSITORY_ROOT


def compute_reciprocal_rank(hits, relevant_urls):
    for rank, hit in enumerate(hits, 1):
        if relevant_urls & {hit["url"], *hit["duplicates"]}:
            return 1 / rank
    return 0


def compute_mrr(collection):
    reciprocal_ranks = []
    for line in (REPOSITORY_ROOT / "tests/sample_judgments.tsv").read_text().splitlines()[1:]:
        query, relevant_paths = line.split("\t")
        relevant_urls = {f"crawl_data/{path}" for path in relevant_paths.split()}
        reciprocal_ranks.append(compute_reciprocal_rank(collection.search_hits(query, per_page=10), relevant_urls))
    return fmean(reciprocal_ranks)


def test_lexical_mrr_meets_lower_bound(sample):
    assert compute_mrr(sample) >= 0.55


def test_hybrid_mrr_meets_lower_bound(sample_with_embeddings):
    assert compute_mrr(sample_with_embeddings) >= 0.75
