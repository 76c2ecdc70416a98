"""Comparison of the clustering methods on the same hits, over several settings and seeds."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import NamedTuple, get_args

import numpy as np

from app import response_schemas, service
from app.limits import MAX_CLUSTERING_WORK
from app.request_schemas import CompareRequest
from app.topics.drilldown import build_hit_set
from app.topics.features import build_document_set
from app.topics.grouping import Grouping, build_topics, check_clustering_cost, make_clustering_params
from clustering.api import DocumentSet, cluster_and_label, cluster_documents
from clustering.base import ClusteringParams, Linkage, Method
from clustering.cost import compute_clustering_work
from clustering.metrics import compute_adjusted_rand_index
from indexer.search.backend import Backend, Window

METHODS: tuple[Method, ...] = get_args(Method)
K_VALUES = range(2, 11)
TOP_N_VALUES = (10, 25, 50, 100, 150, 250, 500)
RECOMPUTE_VALUES = (0, 1, 3, 10)
RESTARTS_VALUES = (1, 5, 10)

MIN_SEED_COUNT = 2
STUDY_DROP_ORDER = ("restarts", "k", "top_n", "linkage", "recompute")  # when a request is over the cost limit
# The limit allows for a run that converges slowly. Many runs average out, so a comparison gets this multiple of it.
WORK_LIMIT_MULTIPLIER = 2
FEWER_RUNS_NOTE = "These settings are slow, so fewer runs were made. `microgoogle compare` makes them all."

METRIC_DECIMALS = 6
TIME_DECIMALS = 3


class _StudyCase(NamedTuple):
    """One configuration in a study, which is a sweep over one parameter."""

    study: str  # the name of that parameter
    value: int | str
    hit_count: int
    params: ClusteringParams


class _RunPlan(NamedTuple):
    """The cases to run, and the number of seeds for each."""

    cases: list[_StudyCase]
    seed_count: int

    def count_runs(self) -> dict[tuple[int, ClusteringParams], int]:
        """Return the number of runs of each distinct `(hit_count, params)`. `auto` is deterministic, and runs once."""
        return {
            (case.hit_count, case.params): 1 if case.params.method == "auto" else self.seed_count for case in self.cases
        }

    def compute_work(self) -> int:
        """Return the work of all runs, as it counts against MAX_CLUSTERING_WORK."""
        costs = (
            compute_clustering_work(hit_count, params) * run_count
            for (hit_count, params), run_count in self.count_runs().items()
        )
        return sum(costs) // WORK_LIMIT_MULTIPLIER


def compare_methods(
    backend: Backend, request: CompareRequest, *, enforce_cost_limit: bool = True
) -> response_schemas.Comparison:
    """Cluster the top hits of `request` by each method, and run each study.

    With `enforce_cost_limit`, as for a web request, seeds and studies are dropped to fit the cost limit.
    """
    start_time = time.perf_counter()
    hits = service.find_hits(backend, request, Window(0, request.top_n)).hits
    hit_count = len(hits)
    hit_set = build_hit_set(hits, service.build_highlighter(backend, hits), use_embeddings=request.meaning)
    context = service.build_topic_context(backend, hits)
    document_sets: dict[int, DocumentSet] = {}

    def get_document_set(count: int) -> DocumentSet:
        if count not in document_sets:
            documents = build_document_set(hit_set.take(np.arange(count)), context)
            _ = documents.similarity  # cached now, so that no method's time includes it
            document_sets[count] = documents
        return document_sets[count]

    requested_params = make_clustering_params(request)
    n_clusters = 0
    if hit_count > 0:
        n_clusters = min(hit_count, requested_params.n_clusters or get_document_set(hit_count).default_n_clusters)
    base_params = replace(requested_params, n_clusters=n_clusters)

    full_plan = _RunPlan(list(_iter_study_cases(hit_count, base_params)) if hit_count > 1 else [], request.seeds)
    plan = full_plan
    if enforce_cost_limit:
        plan = _fit_to_cost_limit(full_plan)
        check_clustering_cost(plan.compute_work(), base_params, "top_n", "seeds")

    method_results = []
    if hit_count > 0:
        for method in METHODS:
            params = requested_params if method == "auto" else base_params  # only `auto` may choose its own K
            method_results.append(_run_method(get_document_set(hit_count), replace(params, method=method)))

    trials = {
        (count, params): _run_trial(get_document_set(count), params, run_count)
        for (count, params), run_count in plan.count_runs().items()
    }
    return {
        "query": request.q,
        "total": hits.total_count,
        "top_n": hit_count,
        "k": n_clusters,
        "seeds": plan.seed_count,
        "seed": request.seed,
        "notes": [] if plan == full_plan else [FEWER_RUNS_NOTE],
        "took_ms": round(service.get_elapsed_ms(start_time), TIME_DECIMALS),
        "methods": method_results,
        "trials": [
            trials[case.hit_count, case.params] | {"study": case.study, "value": case.value} for case in plan.cases
        ],
    }


def _iter_study_cases(hit_count: int, base_params: ClusteringParams) -> Iterator[_StudyCase]:
    """Yield the cases of every study. Each differs from `base_params` in its method and one other parameter."""
    smaller_counts = [count for count in TOP_N_VALUES if (base_params.n_clusters or 0) < count < hit_count]
    for method in METHODS:
        params = replace(base_params, method=method)
        yield _StudyCase("method", method, hit_count, params)
        for n_clusters in K_VALUES:
            if n_clusters <= hit_count:
                yield _StudyCase("k", n_clusters, hit_count, replace(params, n_clusters=n_clusters))
        for count in (*smaller_counts, hit_count):
            yield _StudyCase("top_n", count, count, params)
        if method != "auto":
            for n_init in RESTARTS_VALUES:
                yield _StudyCase("restarts", n_init, hit_count, replace(params, n_init=n_init))
    for linkage in get_args(Linkage):
        yield _StudyCase("linkage", linkage, hit_count, replace(base_params, method="buckshot", linkage=linkage))
    for interval in RECOMPUTE_VALUES:
        yield _StudyCase(
            "recompute", interval, hit_count, replace(base_params, method="kmeans", update_interval=interval)
        )


def _fit_to_cost_limit(plan: _RunPlan) -> _RunPlan:
    """Drop seeds and then studies until `plan` fits the limit. One with more seeds than the default is not reduced."""
    if plan.seed_count > CompareRequest.model_fields["seeds"].default:
        return plan
    while plan.seed_count > MIN_SEED_COUNT and plan.compute_work() > MAX_CLUSTERING_WORK:
        plan = plan._replace(seed_count=plan.seed_count - 1)
    for study in STUDY_DROP_ORDER:
        if plan.compute_work() > MAX_CLUSTERING_WORK:
            plan = plan._replace(cases=[case for case in plan.cases if case.study != study])
    return plan


def _run_method(documents: DocumentSet, params: ClusteringParams) -> response_schemas.MethodResult:
    """Cluster and label `documents` once, and return the topics with the time taken."""
    start_time = time.perf_counter()
    partition, labels = cluster_and_label(documents, params)
    took_ms = round(service.get_elapsed_ms(start_time), TIME_DECIMALS)
    clusters_json = Grouping(documents.compute_metrics(partition), build_topics(partition, labels)).to_json()
    return {
        "method": params.method,
        "took_ms": took_ms,
        "clusters": clusters_json["clusters"],
        "quality": clusters_json["quality"],
    }


def _run_trial(documents: DocumentSet, params: ClusteringParams, seed_count: int) -> response_schemas.Trial:
    """Cluster `documents` with consecutive seeds, and summarize the metrics. The caller sets `study` and `value`."""
    start_time = time.perf_counter()
    seeds = range(params.random_state, params.random_state + seed_count)
    partitions = [cluster_documents(documents, replace(params, random_state=seed)) for seed in seeds]
    took_ms = round(service.get_elapsed_ms(start_time) / seed_count, TIME_DECIMALS)

    run_metrics = [documents.compute_metrics(partition) for partition in partitions]
    singleton_counts = [int((np.bincount(partition.assignments) == 1).sum()) for partition in partitions]
    rand_indices = [
        compute_adjusted_rand_index(first.assignments, second.assignments)
        for first, second in combinations(partitions, 2)
    ]
    return {
        "study": "",
        "method": params.method,
        "value": "",
        "intra_similarity": _summarize_values([metrics.average_intra_similarity for metrics in run_metrics]),
        "inter_similarity": _summarize_values([metrics.average_inter_similarity for metrics in run_metrics]),
        "aggregate_dissimilarity": _summarize_values([metrics.aggregate_dissimilarity for metrics in run_metrics]),
        "single_page_clusters": _summarize_values(singleton_counts),
        "stability": round(fmean(rand_indices or [1]), METRIC_DECIMALS),
        "took_ms": took_ms,
    }


def _summarize_values(values: Sequence[float]) -> response_schemas.Spread:
    """Return the mean and the standard deviation of `values`."""
    return {"mean": round(fmean(values), METRIC_DECIMALS), "spread": round(float(np.std(values)), METRIC_DECIMALS)}
