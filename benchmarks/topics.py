"""Topics: agreement with gold groups (adjusted Rand index), and clustering latency."""

import json
import re
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness.processes import serve_index
from benchmarks.harness.table import Table
from benchmarks.harness.timing import measure_median_latencies
from benchmarks.harness.workspace import read_json_lines
from benchmarks.peers import build_dendrogram, cluster_by_average_link
from indexer.analysis.analyzer import get_analyzer
from indexer.ingest.summary import DEFAULT_MODEL
from microgoogle import cluster_documents

# The cosine thresholds at which the peer's average-link dendrogram is cut. Each task reports the best-scoring one.
CUT_THRESHOLDS = (0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.2, 0.25, 0.3)


class Scores(NamedTuple):
    """Our scores and the peers', for one query or as the mean of many."""

    ari: float
    topic_count: float
    other_fraction: float
    kmeans_ari: float
    average_link_aris: np.ndarray  # Shape (len(CUT_THRESHOLDS),).


def run_benchmark(workspace):
    """Score the topics on AMBIENT and on two sites' sections, and time them."""
    table = Table("ARI", "Ours", "Topics", "Fraction in Other", "KMeans", "Ratio", "Tuned average link", "Ratio")
    _print_scores(table, "AMBIENT", _score_ambient(workspace))
    for site in ("linux", "scipy"):
        records_path = write_section_records(workspace, site)
        with serve_index(workspace.build_index(f"{site}-sections", records_path, with_embeddings=True)) as client:
            _print_scores(table, f"{site} sections", score_sections(workspace, site, client))
    _time_clustering(workspace)


def read_ambient(workspace):
    """Return AMBIENT's queries, each with its `results` and `subtopics`."""
    return read_json_lines(workspace.data_directory / "clustering" / "ambient.jsonl")


def build_documents(ambient_query):
    """Return an AMBIENT query's results as documents for `cluster_documents`."""
    return [{"title": hit["title"], "text": hit["snippet"]} for hit in ambient_query["results"]]


def get_gold_groups(ambient_query):
    """Return the gold group of each labeled result, by the result's index."""
    return {index: hit["subtopics"][0] for index, hit in enumerate(ambient_query["results"]) if hit["subtopics"]}


def get_assignments(clusters):
    """Return the index of each hit's cluster, by the hit's index."""
    return {hit_index: cluster_id for cluster_id, cluster in enumerate(clusters) for hit_index in cluster["hits"]}


def write_section_records(workspace, site):
    """Write a site's pages as records with opaque ids, so that no URL reveals a section. Return the file's path."""
    path = workspace.work_directory / f"{site}.sections.jsonl"
    if not path.exists():
        records = [page | {"url": str(index)} for index, (page, _) in enumerate(_read_sectioned_pages(workspace, site))]
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def score_sections(workspace, site, client):
    """Return the mean `Scores` of a server over `write_section_records`, with the site's sections as gold groups."""
    sectioned_pages = _read_sectioned_pages(workspace, site)
    vectors = _vectorize_documents(page for page, _ in sectioned_pages)
    scores = []
    for query in _read_task(workspace, site)["queries"]:
        response = client.request_json("/api/search", q=query)
        page_indices = [int(hit["url"]) for hit in response["hits"]]
        gold_groups = {rank: sectioned_pages[page_index][1] for rank, page_index in enumerate(page_indices)}
        scores.append(_score_query(gold_groups, response["clusters"], vectors[page_indices], peer_cluster_count=8))
    return _average_scores(scores)


def _read_task(workspace, site):
    return json.loads((workspace.data_directory / "clustering" / f"{site}.json").read_text())


def _read_sectioned_pages(workspace, site):
    """Return `(page, section)` for each page whose path names a section of the site."""
    section_pattern = re.compile(_read_task(workspace, site)["section"])
    sectioned_pages = []
    for page in workspace.read_pages(site):
        match = section_pattern.search(page["url"].partition("/")[2])
        if match:
            sectioned_pages.append((page, match[1]))
    return sectioned_pages


def _score_ambient(workspace):
    scores = []
    for query in read_ambient(workspace):
        documents = build_documents(query)
        clusters = cluster_documents(documents, query["query"], DEFAULT_MODEL)["clusters"]
        vectors = _vectorize_documents(documents)
        scores.append(_score_query(get_gold_groups(query), clusters, vectors, peer_cluster_count=10))
    return _average_scores(scores)


def _score_query(gold_groups, clusters, vectors, peer_cluster_count):
    """Return the `Scores` of our `clusters`, and of the peers on `vectors`, of shape (hit_count, term_count)."""

    def compute_ari(assignments):
        return adjusted_rand_score(list(gold_groups.values()), [assignments[hit_index] for hit_index in gold_groups])

    our_assignments = get_assignments(clusters)
    other_size = sum(cluster["size"] for cluster in clusters if cluster["other"])
    kmeans_runs = [KMeans(peer_cluster_count, n_init=1, random_state=seed).fit_predict(vectors) for seed in range(3)]
    dendrogram = build_dendrogram((vectors @ vectors.T).toarray())
    average_link_runs = [fcluster(dendrogram, 1 - threshold, "distance") for threshold in CUT_THRESHOLDS]
    return Scores(
        ari=compute_ari(our_assignments),
        topic_count=sum(not cluster["other"] for cluster in clusters),
        other_fraction=other_size / len(our_assignments),
        kmeans_ari=fmean(map(compute_ari, kmeans_runs)),
        average_link_aris=np.array([compute_ari(assignments) for assignments in average_link_runs]),
    )


def _average_scores(scores):
    return Scores(*(np.mean(values, axis=0) for values in zip(*scores, strict=True)))


def _print_scores(table, task, scores):
    average_link_ari = scores.average_link_aris.max()
    table.print_row(
        task,
        scores.ari,
        scores.topic_count,
        scores.other_fraction,
        scores.kmeans_ari,
        scores.ari / scores.kmeans_ari,
        average_link_ari,
        scores.ari / average_link_ari,
    )


def _join_title_and_text(document):
    return f"{document['title']} {document['text']}"


def _vectorize_documents(documents):
    """Return TF-IDF vectors over our terms, without stop words, of shape (document_count, term_count)."""
    analyzer = get_analyzer("en")
    stop_terms = set(analyzer.stem_tokens(list(analyzer.stop_words)))

    def extract_terms(document):
        return [term for term in analyzer.extract_terms(_join_title_and_text(document)) if term not in stop_terms]

    return TfidfVectorizer(analyzer=extract_terms, sublinear_tf=True, min_df=2).fit_transform(documents)


def _time_clustering(workspace):
    """Time our clustering and the peer's, from raw text. The peer computes no labels or metrics."""
    implementations = {
        "ours": lambda query: cluster_documents(build_documents(query), query["query"]),
        "peer": lambda query: cluster_by_average_link(list(map(_join_title_and_text, build_documents(query)))),
    }
    queries = read_ambient(workspace)
    latencies = measure_median_latencies(implementations, queries[::2], 1, warmup_inputs=queries[1::2])
    table = Table("Lexical (ms)", "Ours", "TfidfVectorizer and average link", "Ratio")
    table.print_row("100 AMBIENT snippets", latencies["ours"], latencies["peer"], latencies["peer"] / latencies["ours"])
