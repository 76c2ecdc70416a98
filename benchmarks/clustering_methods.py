"""How the named clustering methods compare, on 12 queries from each of two sites, with 10 seeds.

docs/algorithms.md states the numbered claims.
"""

from collections import Counter
from statistics import fmean

from app.comparison import compare_methods
from app.request_schemas import CompareRequest
from benchmarks.harness.table import Table

METHODS = ("kmeans", "buckshot", "bisecting")
INTRA_SIMILARITY = "intra_similarity"
INTER_SIMILARITY = "inter_similarity"
AGGREGATE_DISSIMILARITY = "aggregate_dissimilarity"


def run_benchmark(workspace):
    """Print how often each claim holds."""
    # For each query, its trials by (study, method, value).
    comparisons = []
    for site in ("linux", "postgresql"):
        for query in workspace.sample_queries(site, 12):
            request = CompareRequest(q=query, k=5, top_n=150, seeds=10)
            trials = compare_methods(workspace.open_backend(site), request, enforce_cost_limit=False)["trials"]
            comparisons.append({(trial["study"], trial["method"], trial["value"]): trial for trial in trials})

    table = Table("Claim", "Compared", "First", "Second", f"Queries of {len(comparisons)} where the first is higher")
    for claim, metric, first_key, second_key in _iter_claims():
        first_values = [_get_mean(trials[first_key], metric) for trials in comparisons]
        second_values = [_get_mean(trials[second_key], metric) for trials in comparisons]
        win_count = sum(first > second for first, second in zip(first_values, second_values, strict=True))
        description = " / ".join(f"{method}, {study} {value}" for study, method, value in (first_key, second_key))
        table.print_row(claim, f"{metric}: {description}", fmean(first_values), fmean(second_values), win_count)

    best_linkage_counts = Counter(_find_best_linkage(trials.values()) for trials in comparisons)
    print(f"\nClaim 6, the linkage of lowest aggregate dissimilarity: {dict(best_linkage_counts)}")


def _iter_claims():
    """Yield each claim's number, its metric, and the keys of the two trials that it compares."""
    for method in METHODS:
        for metric in (INTRA_SIMILARITY, INTER_SIMILARITY, AGGREGATE_DISSIMILARITY):
            yield 1, metric, ("k", method, 10), ("k", method, 2)
        for metric in (INTRA_SIMILARITY, INTER_SIMILARITY):
            yield 2, metric, ("top_n", method, 150), ("top_n", method, 25)
    for method in ("buckshot", "bisecting"):
        yield 3, "stability", ("restarts", method, 1), ("restarts", "kmeans", 1)
    for metric in (INTRA_SIMILARITY, AGGREGATE_DISSIMILARITY):
        yield 4, metric, ("k", "buckshot", 5), ("k", "kmeans", 5)
        yield 5, metric, ("k", "bisecting", 5), ("k", "kmeans", 5)
        for k in (3, 10):
            yield 5, metric, ("k", "buckshot", k), ("k", "bisecting", k)
        yield 7, metric, ("restarts", "kmeans", 5), ("restarts", "kmeans", 1)
        yield 7, metric, ("recompute", "kmeans", 3), ("recompute", "kmeans", 0)


def _get_mean(trial, metric):
    return trial[metric] if metric == "stability" else trial[metric]["mean"]


def _find_best_linkage(trials):
    linkage_trials = [trial for trial in trials if trial["study"] == "linkage"]
    return min(linkage_trials, key=lambda trial: _get_mean(trial, AGGREGATE_DISSIMILARITY))["value"]
