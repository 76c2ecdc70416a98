"""Selection of cluster labels from given candidate phrases."""

import numpy as np
import pytest

from clustering.base import Partition
from clustering.labeling.candidates import PhraseTable
from clustering.labeling.filters import LabelContext
from clustering.labeling.selection import label_clusters
from clustering.labeling.surface_forms import capitalize_label, select_surface_form


def compute_labels(*clusters, query="", site_name=""):
    """Label `clusters`. Each is a list of documents, and a document lists its phrases by descending salience."""
    documents = [document.split(", ") for cluster in clusters for document in cluster]
    phrase_texts = sorted({phrase for document in documents for phrase in document})
    occurrences = []
    for doc_id, document in enumerate(documents):
        for rank, phrase in enumerate(document):
            occurrences.append((phrase_texts.index(phrase), doc_id, 1 - rank / 4))
    phrase_ids, doc_ids, salience = map(np.array, zip(*sorted(occurrences), strict=True))
    phrases = PhraseTable(
        doc_ids,
        phrase_ids,
        salience,
        np.ones(len(occurrences), bool),
        np.ones(len(phrase_texts)),
        None,
        lambda phrase_id, _: [phrase_texts[phrase_id]],
        lambda phrase_id: frozenset(phrase_texts[phrase_id].split()),
    )
    assignments = np.arange(len(clusters)).repeat(list(map(len, clusters)))
    site_names = (frozenset(site_name.split()),) if site_name else ()
    context = LabelContext(frozenset(query.split()), site_names)
    return label_clusters(phrases, Partition(assignments, len(clusters), 1), context)


def compute_label_texts(*clusters, **context):
    return [label.text for label in compute_labels(*clusters, **context)]


def test_label_distinguishes_its_cluster():
    assert compute_label_texts(["campus, permits"] * 3, ["campus, shuttles"] * 3) == ["Permits", "Shuttles"]


def test_query_alone_is_not_a_label():
    assert compute_label_texts(["java, coffee"] * 3, ["java island"] * 2, query="java") == ["Coffee", "Java island"]


def test_site_name_is_not_a_label():
    assert compute_label_texts(["acme news, anvils"] * 3, ["rockets"] * 2, site_name="acme") == ["Anvils", "Rockets"]


def test_longer_phrase_replaces_its_fragment():
    assert compute_label_texts(["york, new york"] * 3, ["boston"] * 2) == ["New york", "Boston"]


def test_larger_cluster_gets_a_contested_label():
    assert compute_label_texts(["disk cache, drivers"] * 2, ["cache"] * 3) == ["Drivers", "Cache"]


def test_two_phrases_are_joined_if_one_has_low_coverage():
    assert compute_label_texts(["oars"] * 3 + ["sails"] * 2, ["boston"] * 2) == ["Oars, sails", "Boston"]


def test_phrase_of_single_member_is_not_a_label():
    assert compute_label_texts(["oars", "sails", "keels"], ["boston"] * 2) == ["", "Boston"]


def test_key_terms_repeat_no_word():
    assert compute_labels(["tides, low tides, moon, moon phase"] * 3, ["x"])[0].key_terms == ("moon",)


@pytest.mark.parametrize(
    ("surface_forms", "expected_label"),
    [
        (["json", "json", "JSON"], "JSON"),
        (["Tide Tables", "tide tables", "tide table"], "Tide tables"),
        (["pg_dump"], "pg_dump"),
    ],
)
def test_label_uses_best_surface_form(surface_forms, expected_label):
    assert capitalize_label(select_surface_form(surface_forms)) == expected_label
