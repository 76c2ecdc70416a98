"""Ranking: known-item search by title, and speed compared with bm25s and tantivy."""

import json
import random
from collections import Counter
from statistics import fmean

import bm25s
import ir_measures
import Stemmer
import tantivy

from app.evaluation import read_judgments
from benchmarks.harness.processes import MICROGOOGLE_COMMAND, run_command
from benchmarks.harness.table import Table
from benchmarks.harness.timing import measure_median_latencies
from benchmarks.harness.workspace import LATENCY_SITES, read_json_lines
from benchmarks.peers import build_peer_index
from indexer.analysis.analyzer import get_analyzer
from indexer.search import pipeline
from indexer.search.backend import RankingParams, Window
from indexer.search.facets import build_facet_lists
from indexer.search.parser import parse_query

STEMMER = Stemmer.Stemmer("english")
HIT_COUNT = 10
TITLE_SAMPLE_SIZE = 500


def run_benchmark(workspace):
    """Print the precision@1 of title queries, and the time to retrieve the top 10."""
    _score_title_queries(workspace)
    _time_retrieval(workspace)


def compute_our_ndcg(index, collection_directory, *options):
    """Return the nDCG@10 that `microgoogle evaluate` reports for a judged collection in BEIR layout."""
    files = ["--queries", collection_directory / "queries.jsonl", "--qrels", collection_directory / "qrels.tsv"]
    output = run_command([*MICROGOOGLE_COMMAND, "evaluate", "--index", index, *files, "--json", *options])
    return json.loads(output)["nDCG@10"]


def compute_bm25s_ndcg(collection_directory):
    """Return the nDCG@10 of bm25s on a judged collection in BEIR layout."""
    documents = read_json_lines(collection_directory / "corpus.jsonl")
    search = _make_bm25s_searcher(documents)
    scores_by_query = {}
    for query in read_json_lines(collection_directory / "queries.jsonl"):
        doc_ids, scores = search(query["text"])
        scores_by_query[query["_id"]] = {
            documents[doc_id]["_id"]: float(score) for doc_id, score in zip(doc_ids, scores, strict=True)
        }
    metric = ir_measures.nDCG @ HIT_COUNT
    judgments = read_judgments(collection_directory / "qrels.tsv")
    return ir_measures.calc_aggregate([metric], judgments, scores_by_query)[metric]


def _make_bm25s_searcher(documents):
    """Return a function from a query's text to `(doc_ids, scores)`, each of shape (HIT_COUNT,)."""
    model = bm25s.BM25()
    texts = [f"{document.get('title', '')} {document['text']}" for document in documents]
    model.index(bm25s.tokenize(texts, stemmer=STEMMER, show_progress=False), show_progress=False)

    def search(query):
        tokens = bm25s.tokenize(query, stemmer=STEMMER, return_ids=False, show_progress=False)
        doc_ids, scores = model.retrieve(tokens, k=HIT_COUNT, show_progress=False)
        return doc_ids[0], scores[0]

    return search


def _make_tantivy_searcher(directory):
    tantivy_index = tantivy.Index.open(str(directory))
    searcher = tantivy_index.searcher()
    return lambda query: searcher.search(tantivy_index.parse_query(query, ["content"]), HIT_COUNT)


def _make_our_searcher(backend):
    def search(text):
        query = parse_query(text, get_analyzer("en"), operators=False)
        hits = pipeline.search(backend, query, RankingParams(), Window(0, HIT_COUNT))
        return hits, build_facet_lists(hits.count_facets())

    return search


def _score_title_queries(workspace):
    """Use sampled titles as queries, with operators enabled. Any page with that title is a correct first hit."""
    table = Table("A page's title finds it first", "Pages tried", "Fraction", "Fraction, where the title is unique")
    for site in ("postgresql", "python", "linux", "scipy", "cppreference", "rust"):
        backend = workspace.open_backend(site)
        titles = [backend.corpus.get_page(doc_id).short_title for doc_id in range(backend.corpus.page_count)]
        title_counts = Counter(titles)
        outcomes = []
        unique_title_outcomes = []
        for title in random.Random(0).sample([title for title in titles if title], TITLE_SAMPLE_SIZE):
            hits = pipeline.search(backend, parse_query(title, get_analyzer("en")), RankingParams(), Window(0, 1))
            is_first = [page.short_title for page in hits.get_pages()] == [title]
            outcomes.append(is_first)
            if title_counts[title] == 1:
                unique_title_outcomes.append(is_first)
        table.print_row(site, len(outcomes), fmean(outcomes), fmean(unique_title_outcomes))


def _time_retrieval(workspace):
    table = Table("Top 10 from the query's text (µs)", "Words", "Ours", "bm25s", "Ratio", "tantivy", "Ratio")
    for site in LATENCY_SITES:
        implementations = {
            "ours": _make_our_searcher(workspace.open_backend(site)),
            "bm25s": _make_bm25s_searcher(workspace.read_pages(site)),
            "tantivy": _make_tantivy_searcher(build_peer_index(workspace, "tantivy", site)),
        }
        for word_count in (1, 2):
            queries = [query for query in workspace.sample_queries(site, 100, 30) if len(query.split()) == word_count]
            latencies = measure_median_latencies(implementations, queries, 10)
            cells = [site, word_count, 1000 * latencies["ours"]]
            for peer_name in ("bm25s", "tantivy"):
                cells += [1000 * latencies[peer_name], latencies[peer_name] / latencies["ours"]]
            table.print_row(*cells)
