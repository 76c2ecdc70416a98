"""How documents and hits are grouped into topics."""

import json
import os
import random
import re

import numpy as np
import pytest

from clustering.metrics import compute_adjusted_rand_index
from microgoogle import cluster_documents
from tests.support.factories import make_html, make_json_lines, make_random_text
from tests.support.servers import run_command
from tests.support.themed_documents import (
    THEMES,
    group_by_label,
    make_documents_for_all_themes,
    make_theme_documents,
)


def make_long_documents():
    """Return 16 documents with one short passage on a kind of seal, and long unrelated sections.

    Documents 0 to 7 are on one kind and 8 to 15 on the other, but the unrelated sections are shared across kinds.
    """
    seal_documents = make_theme_documents("grey seal pups", 8) + make_theme_documents("wax seal stamps", 8)
    documents = []
    for index, seal_document in enumerate(seal_documents):
        sections = [f"<h2>Part {part}</h2><p>{make_random_text(f'{index % 4} {part}', 150)}</p>" for part in range(4)]
        title = make_random_text(f"title {index}", 2)
        documents.append({"title": title, "unrelated_html": "".join(sections), "passage": seal_document["text"]})
    return documents


def get_true_category(hit, query):
    """Return a sample page's subject: its directory and, for two queries, the first word of its filename."""
    pattern = r"/(\w+/\w+)" if query in ("parking", "court") else r"/(\w+)/"
    category = re.search(pattern, hit["url"])[1]
    return f"{category} spill" if "Spills" in hit["title"] else category


@pytest.mark.slow
def test_topics_are_independent_of_input_order_and_hash_seed(tmp_path):
    documents = make_documents_for_all_themes(10)
    path = tmp_path / "documents.jsonl"

    def shuffle_and_cluster(seed):
        random.Random(seed).shuffle(documents)
        path.write_text(make_json_lines(documents))
        result = run_command("cluster", path, "--json", env=os.environ | {"PYTHONHASHSEED": str(seed)})
        topics = []
        for cluster in json.loads(result.stdout)["clusters"]:
            titles = sorted(documents[index]["title"] for index in cluster["hits"])
            topics.append((cluster["label"], titles))
        return topics

    expected = shuffle_and_cluster(seed=1)
    assert len(expected) == 3
    assert shuffle_and_cluster(seed=2) == expected


def test_singular_and_plural_share_a_topic():
    words = ["beehive"] * 3 + ["beehives"] * 3
    beehive_texts = [f"{word} {make_random_text(seed, 3)}" for seed, word in enumerate(words)]
    topics = group_by_label([*beehive_texts, *make_theme_documents("tractor engines", 6)])
    assert list(range(6)) in topics.values()


def test_outliers_are_grouped_as_other():
    outliers = [
        "A recipe for plum jam",
        "The history of chess openings",
        "How to tune a cello by ear",
        "Knots, surfaces and the field of topology",
    ]
    topics = group_by_label([*make_documents_for_all_themes(12), *outliers])

    assert list(topics)[3:] == ["Other"]
    assert topics["Other"] == [36, 37, 38, 39]
    assert [len(members) for members in topics.values()] == [12, 12, 12, 4]


@pytest.mark.parametrize(("k", "expected_count"), [(1, 1), (2, 2), (3, 3), (7, 7), (100, 36)])
def test_explicit_k_sets_topic_count_up_to_document_count(k, expected_count):
    assert len(cluster_documents(make_documents_for_all_themes(12), k=k)["clusters"]) == expected_count


@pytest.mark.parametrize("document_count", [3, 30])
def test_single_theme_forms_one_topic(document_count):
    topics = group_by_label(make_theme_documents("tractor engines", document_count))
    assert list(topics.values()) == [list(range(document_count))]


def test_duplicates_stay_together_and_form_no_topic():
    documents = make_theme_documents("grey seal pups", 8) + make_theme_documents("tractor engines", 8)
    documents += [{"title": "Jam", "text": "plum jam"}] * 18
    assert group_by_label(documents)["Other"] == list(range(16, 34))


@pytest.mark.parametrize("documents", [[], [""], [{}] * 7, ["!", "the", "?"] * 3])
def test_documents_without_terms_are_all_assigned(documents):
    indices = [index for members in group_by_label(documents).values() for index in members]
    assert sorted(indices) == list(range(len(documents)))


def test_cluster_documents_raises_value_error_for_invalid_parameter():
    with pytest.raises(ValueError, match="k must be auto or a whole number from 1 to 100"):
        cluster_documents(["a"], k=0)


@pytest.mark.slow
def test_cluster_documents_has_no_cost_limit():
    (cluster,) = cluster_documents(["x"] * 4500, cluster="kmeans")["clusters"]
    assert cluster["size"] == 4500


def test_near_duplicates_collapse_but_pages_from_one_template_do_not(new_collection):
    article = f"<p>The comet returns {make_random_text(1, 120)}</p>"
    files = {}
    for n in range(18):
        footer = f"<p>Printed on day {n}</p>" if n % 2 else ""
        files[f"copy{n:02}.html"] = make_html("Comet", article + footer)
    for n in range(5):
        body = f"Watch the comet from room {n}. Ask at the desk for the key and return it by noon."
        files[f"room{n}.html"] = make_html(f"Room {n}", body)
    collection = new_collection().index_files(files)

    result = collection.search("comet", top_n=6)

    assert result["total"] == 6
    assert sorted(len(hit["duplicates"]) for hit in result["hits"]) == [0, 0, 0, 0, 0, 17]
    assert "17 copies" in collection.get("/search", q="comet").text


def test_drilldown_clusters_the_hits_of_the_parent_topic(sample):
    def get_topic_urls(result, topic_index):
        return [result["hits"][index]["url"] for index in result["clusters"][topic_index]["hits"]]

    root = sample.search("campus", k=2)
    child = sample.search("campus", k=2, topic="2")
    grandchild = sample.search("campus", k=2, topic="2.1")
    assert [hit["url"] for hit in child["hits"]] == get_topic_urls(root, 1)
    assert [hit["url"] for hit in grandchild["hits"]] == get_topic_urls(child, 0)

    html = sample.get("/search", q="campus", k=2, topic="2.1").text
    assert "Breadcrumb" in html
    assert root["clusters"][1]["label"] in html
    assert child["clusters"][0]["label"] in html


def test_drilldown_into_missing_topic_returns_404(sample):
    sample.get("/api/search", 404, q="campus", topic="99")


@pytest.mark.parametrize("meaning", ["true", "false"])
@pytest.mark.parametrize("query", ["parking", "java", "court", "mercury"])
def test_sample_site_topics_meet_quality_thresholds(sample_with_embeddings, query, meaning):
    result = sample_with_embeddings.search(query, meaning=meaning)
    hits = result["hits"]

    _, expected_assignments = np.unique([get_true_category(hit, query) for hit in hits], return_inverse=True)
    topic_by_hit = {index: number for number, topic in enumerate(result["clusters"]) for index in topic["hits"]}
    actual_assignments = np.array([topic_by_hit[index] for index in range(len(hits))])
    assert compute_adjusted_rand_index(expected_assignments, actual_assignments) >= 0.8

    for topic in result["clusters"]:
        if topic["other"]:
            continue
        label_words = set(topic["label"].lower().split()) - {query}
        titles = [hits[index]["title"].lower().replace(":", "") for index in topic["hits"]]
        matching_titles = [title for title in titles if label_words.intersection(title.split())]
        assert len(matching_titles) >= 0.6 * len(titles), topic["label"]


def test_long_pages_are_grouped_by_the_section_that_matches_the_query(new_collection):
    files = {}
    for index, document in enumerate(make_long_documents()):
        body = f"{document['unrelated_html']}<h2>Aside {index}</h2><p>{document['passage']}</p>"
        files[f"{index:02}.html"] = make_html(document["title"], body)

    result = new_collection().index_files(files).search("seal")

    page_numbers = [int(hit["url"].removeprefix("site/").removesuffix(".html")) for hit in result["hits"]]
    actual = {topic["label"]: sorted(page_numbers[index] for index in topic["hits"]) for topic in result["clusters"]}
    assert actual == {"Grey seal pups": list(range(8)), "Wax seal stamps": list(range(8, 16))}


def test_long_supplied_documents_are_grouped_by_the_passage_that_matches_the_query():
    documents = []
    for document in make_long_documents():
        unrelated_text = re.sub("<.*?>", "\n", document["unrelated_html"])
        documents.append({"title": document["title"], "text": unrelated_text + document["passage"]})

    assert sorted(group_by_label(documents, "seal").values()) == [list(range(8)), list(range(8, 16))]


@pytest.mark.slow
def test_collection_topics_cover_pages_outside_the_sample(collection, monkeypatch):
    monkeypatch.setattr("app.topics.collection_topics.CLUSTERING_SAMPLE_SIZE", 30)
    records = {}
    for theme in THEMES:
        for index, document in enumerate(make_theme_documents(theme, 40)):
            records[f"{theme}{index}"] = document

    result = collection.index_records(records).get("/api/browse").json

    topics = [topic for topic in result["clusters"] if not topic["other"]]
    assert sorted(topic["label"].lower() for topic in topics) == sorted(THEMES)
    assert sum(topic["size"] for topic in topics) > 90
    for topic in topics:
        for index in topic["hits"]:
            assert result["hits"][index]["url"].startswith(topic["label"].lower())
