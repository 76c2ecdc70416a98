"""How topics are labeled."""

import pytest

from tests.support.factories import make_random_text
from tests.support.themed_documents import group_by_label, make_documents_for_all_themes, make_theme_documents


@pytest.mark.parametrize("method", ["auto", "kmeans", "buckshot", "bisecting"])
def test_labels_are_complete_phrases_and_never_the_query_or_stopwords(method):
    german_texts = [
        f"Das Siegel und der Brief: seal ist für die alte Urkunde und der {word} nicht von dem Amt"
        for word in ("König", "Graf", "Abt", "Vogt")
    ]
    documents = [*make_theme_documents("grey seal pups", 6), *make_theme_documents("wax seal stamps", 6), *german_texts]

    labels = list(group_by_label(documents, "seal", cluster=method, restarts=20))

    assert sorted(labels[:2]) == ["Grey seal pups", "Wax seal stamps"]
    assert labels[2:] in (["Alte Urkunde"], ["Siegel"], ["Brief"], ["Amt"])


@pytest.mark.parametrize("k", ["auto", 1, 8])
def test_labels_exclude_the_site_name(k):
    documents = make_documents_for_all_themes(6, title_suffix=" - Fernhill College")
    for document in documents[:6]:
        document["text"] += " At Fernhill College. Visit Fernhill College."

    for label in group_by_label(documents, k=k):
        assert "Fernhill" not in label
        assert "College" not in label


def test_french_labels_keep_inner_stopwords():
    texts = []
    for phrase in ("pommes de terre", "chemins de fer"):
        for n in range(5):
            first_word = make_random_text(f"{phrase}{n}", 1)
            second_word = make_random_text(f"{n}{phrase}", 1)
            texts.append(f"Les {phrase} sont dans le {first_word} avec une {second_word}, et nous les aimons.")

    assert set(group_by_label(texts, language="fr")) == {"Pommes de terre", "Chemins de fer"}


def test_chinese_labels_are_whole_words():
    texts = [f"图书馆的{word}" for word in ("开放", "借阅", "座位", "藏书")]
    texts += [f"停车场的{word}" for word in ("收费", "入口", "车位", "地址")]
    assert set(group_by_label(texts)) == {"图书馆", "停车场"}


def test_unlabeled_topics_are_numbered_in_display_order():
    documents = [{"text": text} for text in ("1001 2002", "7007 8008 0", "7007 8008 1", "7007 8008 2")]
    assert group_by_label(documents, cluster="kmeans", k=2) == {"Topic 1": [1, 2, 3], "Topic 2": [0]}


@pytest.mark.parametrize(
    ("query", "expected_labels"),
    [
        ("parking", {"Parking decals", "Visitor parking", "Event parking", "Parking maps", "Citation appeals"}),
        ("java", {"Java coffee", "Java programming", "Island of Java"}),
        ("court", {"Tennis courts", "Basketball court", "Food court", "Moot court"}),
    ],
)
def test_sample_query_has_expected_labels_ordered_by_best_hit(sample_with_embeddings, query, expected_labels):
    clusters = sample_with_embeddings.search(query)["clusters"]
    best_hit_ranks = [cluster["hits"][0] for cluster in clusters]

    assert {cluster["label"] for cluster in clusters} == expected_labels
    assert best_hit_ranks == sorted(best_hit_ranks)


def test_labels_exclude_prefix_expansions(collection):
    records = {f"a{n}": {"title": "Universities", "text": f"The tuition fees. {n}"} for n in range(6)}
    records |= {f"b{n}": {"title": "Rowing boats", "text": f"The river at the universiteit. {n}"} for n in range(6)}

    clusters = collection.index_records(records).search("universit*")["clusters"]

    assert {cluster["label"] for cluster in clusters} == {"Tuition fees", "Rowing boats"}


def test_labels_exclude_query_term_next_to_a_broad_prefix(sample):
    assert "Admission" not in [topic["label"] for topic in sample.search("admission co*")["clusters"]]
