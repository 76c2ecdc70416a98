"""Quality of topic labels, for snippets alone and for snippets inserted into long, unrelated pages.

docs/benchmarks.md calls the second task "buried".

The benchmark also writes names.txt in the work directory, for grading: each topic of some seeded queries, with six of
its pages.
"""

import html
import random
import shutil
from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

from sklearn.metrics import adjusted_rand_score

from benchmarks.harness.processes import serve_index
from benchmarks.harness.table import Table
from benchmarks.topics import build_documents, get_assignments, get_gold_groups, read_ambient
from indexer.analysis.analyzer import get_analyzer
from indexer.ingest.summary import DEFAULT_MODEL
from microgoogle import cluster_documents

LONG_PAGE_QUERY_COUNT = 12
PADDING_WORD_COUNT = 400  # The most words of unrelated text on each side of the snippet.
MIN_GOLD_GROUP_SIZE = 3
PAGES_PER_GRADED_TOPIC = 6
LONG_PAGE_TEMPLATE = "<html lang=en><title>{}</title><p>{}<h2 id=a>{}</h2><p>{}<h2 id=b>More</h2><p>{}"


class QueryScore(NamedTuple):
    """The ARI of one query, and for each gold group whether its main topic's label has a word of its description."""

    ari: float
    label_matches: list[bool]


def run_benchmark(workspace):
    """Score labels on AMBIENT, as snippets and inserted into long pages, and write the grading sheet."""
    table = Table("Task", "ARI", "Gold groups with a matching label")
    ambient_queries = read_ambient(workspace)
    scores = []
    for query in ambient_queries:
        clusters = cluster_documents(build_documents(query), query["query"], DEFAULT_MODEL)["clusters"]
        scores.append(_score_query(query, get_gold_groups(query), clusters))
    _print_means(table, "AMBIENT", scores)

    long_page_queries = ambient_queries[:LONG_PAGE_QUERY_COUNT]
    site_directory = _write_long_page_site(workspace, long_page_queries)
    with serve_index(workspace.build_index("buried", site_directory, with_embeddings=True)) as client:
        for task, meaning_option in (("Buried", "true"), ("Buried, lexical", "false")):
            scores = [
                _score_long_page_query(client, query_index, query, meaning_option)
                for query_index, query in enumerate(long_page_queries)
            ]
            _print_means(table, task, scores)
    _write_grading_sheet(workspace)


def _score_query(query, gold_groups, clusters):
    """Return the `QueryScore` of `clusters`. `gold_groups` maps each judged hit's index to its group."""
    assignments = get_assignments(clusters)
    cluster_ids_by_group = defaultdict(list)
    for hit_index, group in gold_groups.items():
        cluster_ids_by_group[group].append(assignments[hit_index])

    analyzer = get_analyzer("en")
    ignored_terms = {*analyzer.extract_terms(query["query"]), *analyzer.stem_tokens(list(analyzer.stop_words))}
    label_matches = []
    for group, cluster_ids in cluster_ids_by_group.items():
        if len(cluster_ids) >= MIN_GOLD_GROUP_SIZE:
            topic = clusters[max(cluster_ids, key=cluster_ids.count)]
            description_terms = set(analyzer.extract_terms(query["subtopics"][group])) - ignored_terms
            has_shared_term = not description_terms.isdisjoint(analyzer.extract_terms(topic["label"]))
            label_matches.append(has_shared_term and not topic["other"])
    ari = adjusted_rand_score(list(gold_groups.values()), [assignments[hit_index] for hit_index in gold_groups])
    return QueryScore(ari, label_matches)


def _print_means(table, task, scores):
    label_matches = [is_match for score in scores for is_match in score.label_matches]
    table.print_row(task, fmean(score.ari for score in scores), fmean(label_matches))


def _write_long_page_site(workspace, queries):
    """Write each snippet as the middle section of a page of `linux`, and return the directory."""
    directory = workspace.work_directory / "buried"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    padding_pages = [page for page in workspace.read_pages("linux") if len(page["text"].split()) >= PADDING_WORD_COUNT]
    random.Random(0).shuffle(padding_pages)
    for query_index, query in enumerate(queries):
        for hit_index, hit in enumerate(query["results"]):
            padding_page = padding_pages.pop()
            words = padding_page["text"].split()[: 2 * PADDING_WORD_COUNT]
            middle = len(words) // 2
            blocks = (
                padding_page["title"],
                " ".join(words[:middle]),
                hit["title"],
                hit["snippet"],
                " ".join(words[middle:]),
            )
            markup = LONG_PAGE_TEMPLATE.format(*map(html.escape, blocks))
            (directory / f"{query_index}_{hit_index}.html").write_text(markup, "utf-8")
    return directory


def _score_long_page_query(client, query_index, query, meaning_option):
    response = client.request_json("/api/search", q=query["query"], operators="false", meaning=meaning_option)
    groups_by_url = {
        f"buried/{query_index}_{hit_index}.html": group for hit_index, group in get_gold_groups(query).items()
    }
    gold_groups = {
        rank: groups_by_url[hit["url"]] for rank, hit in enumerate(response["hits"]) if hit["url"] in groups_by_url
    }
    return _score_query(query, gold_groups, response["clusters"])


def _write_grading_sheet(workspace):
    table = Table("Site", "Topics", "Fraction in Other")
    lines = []
    for site in ("postgresql", "python", "sqlite"):
        topic_counts = []
        other_fractions = []
        with serve_index(workspace.build_index(site, with_embeddings=True)) as client:
            for query in workspace.sample_queries(site, 20, 50):
                response = client.request_json("/api/search", q=query)
                topics = [topic for topic in response["clusters"] if not topic["other"]]
                topic_counts.append(len(topics))
                other_fractions.append(1 - sum(topic["size"] for topic in topics) / len(response["hits"]))
                for topic in topics:
                    lines.append(f"{site}, {query}: {topic['label']}")
                    stride = max(topic["size"] // PAGES_PER_GRADED_TOPIC, 1)
                    for hit_index in topic["hits"][::stride][:PAGES_PER_GRADED_TOPIC]:
                        hit = response["hits"][hit_index]
                        lines.append(f"    {hit['short_title']}: {hit['section'] or ''} <{hit['url']}>")
        table.print_row(site, fmean(topic_counts), fmean(other_fractions))
    (workspace.work_directory / "names.txt").write_text("\n".join(lines), "utf-8")
