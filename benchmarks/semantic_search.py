"""Ranking with and without semantic search."""

import time
from statistics import fmean
from urllib.parse import unquote

import numpy as np

from benchmarks.harness.processes import serve_index
from benchmarks.harness.table import Table
from benchmarks.harness.timing import make_page_requester, measure_median_latencies
from benchmarks.harness.workspace import read_json_lines
from benchmarks.ranking import compute_bm25s_ndcg, compute_our_ndcg
from indexer.index.embeddings import Embeddings
from indexer.search.semantic import NEAREST_SECTION_COUNT

EMBEDDING_COUNT = 1_000_000
EMBEDDING_DIMENSIONS = 384


def run_benchmark(workspace):
    """Score visitors' queries and the judged collections, and time a large nearest-neighbor search."""
    _score_visitor_queries(workspace)
    _score_judged_collections(workspace)
    _time_nearest_neighbors()


def _judge_hits(hits, relevant_anchors):
    """Return the reciprocal rank, and whether that hit's link has a relevant anchor, or None if none is judged.

    `relevant_anchors` maps each relevant page's path to its relevant anchors.
    """
    for rank, hit in enumerate(hits, 1):
        paths = [url.partition("/")[2] for url in (hit["url"], *hit["duplicates"])]
        if relevant_anchors.keys() & set(paths):
            anchors = relevant_anchors.get(paths[0])
            anchor = unquote(hit["link"].partition("#")[2])
            return 1 / rank, anchor in anchors if anchors else None
    return 0, None


def _score_visitor_queries(workspace):
    table = Table("Visitors' queries", "Semantic", "Precision@1", "MRR", "Anchor accuracy", "Page (ms)")
    for path in sorted((workspace.data_directory / "visitors").glob("*.jsonl")):
        judged_queries = read_json_lines(path)
        queries = [judged_query["q"] for judged_query in judged_queries]
        with serve_index(workspace.build_index(path.stem, with_embeddings=True)) as client:
            for meaning_option in ("true", "false"):
                reciprocal_ranks = []
                anchor_outcomes = []
                for judged_query in judged_queries:
                    response = client.request_json(
                        "/api/search", q=judged_query["q"], cluster="none", meaning=meaning_option
                    )
                    reciprocal_rank, is_anchor_relevant = _judge_hits(response["hits"], judged_query["right"])
                    reciprocal_ranks.append(reciprocal_rank)
                    if is_anchor_relevant is not None:
                        anchor_outcomes.append(is_anchor_relevant)
                implementations = {"page": make_page_requester(client, meaning=meaning_option)}
                table.print_row(
                    path.stem,
                    meaning_option,
                    reciprocal_ranks.count(1) / len(reciprocal_ranks),
                    fmean(reciprocal_ranks),
                    fmean(anchor_outcomes),
                    measure_median_latencies(implementations, queries, 1)["page"],
                )


def _score_judged_collections(workspace):
    table = Table("nDCG@10", "Hybrid", "Lexical", "bm25s", "Ratio")
    for directory in sorted((workspace.data_directory / "ranking").iterdir()):
        index = workspace.build_index(directory.name, directory / "corpus.jsonl", with_embeddings=True)
        hybrid_ndcg = compute_our_ndcg(index, directory, "--meaning", "true")
        lexical_ndcg = compute_our_ndcg(index, directory, "--meaning", "false")
        peer_ndcg = compute_bm25s_ndcg(directory)
        table.print_row(directory.name, hybrid_ndcg, lexical_ndcg, peer_ndcg, hybrid_ndcg / peer_ndcg)


def _time_nearest_neighbors():
    rng = np.random.default_rng(0)
    vectors = rng.integers(-127, 128, (EMBEDDING_COUNT, EMBEDDING_DIMENSIONS), np.int8)
    binary_codes = np.packbits(vectors > 0, axis=1)
    embeddings = Embeddings(np.zeros(EMBEDDING_COUNT, np.uint64), vectors, np.ones(EMBEDDING_COUNT), binary_codes)
    durations = []
    for query_vector in rng.normal(size=(30, EMBEDDING_DIMENSIONS)).astype(np.float32):
        start_time = time.perf_counter()
        embeddings.compute_cosines(embeddings.find_nearest_sections(query_vector, NEAREST_SECTION_COUNT), query_vector)
        durations.append(time.perf_counter() - start_time)
    table = Table("Random embeddings", "Nearest-neighbor search (ms)")
    table.print_row(f"{EMBEDDING_COUNT:,}", 1000 * float(np.median(durations)))
