"""The query language and the index's files, with stock Whoosh as the oracle."""

import random
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from whoosh import index, query

from tests.support.collection import Collection
from tests.support.factories import make_html

WORDS = "oak oat elm elk fig fir fin ash asp yew".split()  # Each is its own stem.


def make_records():
    rng = random.Random(0)
    records = {}
    for number in range(80):
        url = f"http://{rng.choice(['a', 'b'])}.test/{rng.choice(['x', 'y'])}/{number}"
        records[url] = {
            "title": " ".join(rng.sample(WORDS, 2)),
            "text": " ".join([f"n{number}", *rng.choices(WORDS, k=rng.randrange(5))]),
        }
    return records


RECORDS = make_records()


@pytest.fixture(scope="module")
def random_collection(new_collection):
    return new_collection().index_records(RECORDS)


@pytest.fixture(scope="module")
def whoosh_searcher(tmp_path_factory):
    collection = Collection(tmp_path_factory.mktemp("whoosh")).index_records(RECORDS)
    generation, _ = collection.index.load_current_generation()
    with index.open_dir(generation / "whoosh").searcher() as searcher:
        yield searcher


# The query strategies generate pairs: a query's text, and the equivalent Whoosh query.
words = st.sampled_from(WORDS)
leaf_queries = st.one_of(
    words.map(lambda word: (word, query.Term("content", word))),
    words.map(lambda word: (f"title:{word}", query.Term("title", word))),
    words.map(lambda word: (f"{word[:2]}*", query.Prefix("content", word[:2]))),
    words.map(lambda word: (f"title:{word[:2]}*", query.Prefix("title", word[:2]))),
    st.sampled_from(["a.test", "b.test/x", "/y"]).map(lambda site: (f"site:{site}", query.Term("tag", f"site:{site}"))),
)


@st.composite
def draw_boolean_query(draw, operands):
    left_text, left_query = draw(operands)
    right_text, right_query = draw(operands)
    difference = query.And([left_query, query.Not(right_query)])
    combinations = [
        (f"({left_text} AND {right_text})", query.And([left_query, right_query])),
        (f"({left_text} OR {right_text})", query.Or([left_query, right_query])),
        (f"({left_text} AND NOT {right_text})", difference),
        (f"({left_text} -{right_text})", difference),
    ]
    return combinations[draw(st.integers(0, len(combinations) - 1))]


@given(st.recursive(leaf_queries, draw_boolean_query, max_leaves=6))
def test_boolean_query_matches_the_same_pages_as_whoosh(random_collection, whoosh_searcher, query_pair):
    query_text, whoosh_query = query_pair
    expected_urls = {hit["url"] for hit in whoosh_searcher.search(whoosh_query, limit=None)}
    assert set(random_collection.search_urls(query_text)) == expected_urls


@given(st.lists(words, min_size=2, max_size=3))
def test_phrase_query_equals_substring_search(random_collection, phrase_words):
    phrase = f" {' '.join(phrase_words)} "
    expected_urls = {url for url, record in RECORDS.items() if any(phrase in f" {text} " for text in record.values())}
    assert set(random_collection.search_urls(f'"{phrase}"')) == expected_urls


def test_pages_with_all_terms_rank_above_partial_matches(random_collection):
    urls = random_collection.search_urls("oak yew")
    has_all_terms = [{"oak", "yew"} <= set(" ".join(RECORDS[url].values()).split()) for url in urls]
    assert has_all_terms == sorted(has_all_terms, reverse=True)
    assert not all(has_all_terms)


@pytest.fixture(scope="module")
def docs_collection(new_collection):
    files = {
        "docs/a.html": make_html("A", "tide one"),
        "docs/b.md": "tide two",
        "docsify/c.html": make_html("C", "tide three"),
    }
    return new_collection().index_files(files, base_url="https://www.example.edu/")


def test_built_in_facets_have_counts(docs_collection):
    facets = docs_collection.search("tide")["filters"]
    assert list(facets.pop("year").values()) == [3]
    assert facets == {"site": {"www.example.edu/docs": 2, "www.example.edu/docsify": 1}, "type": {"html": 2, "md": 1}}


@pytest.mark.parametrize(
    ("site", "expected_count"),
    [("example.edu", 3), ("https://www.example.edu/docs/", 2), ("/docs", 2), ("DOCS", 2), ("ample.edu", 0)],
)
def test_site_filter_matches_whole_host_labels_and_directories(docs_collection, site, expected_count):
    assert len(docs_collection.search_urls(f"tide site:{site}")) == expected_count
    assert len(docs_collection.search_urls("tide", site=site)) == expected_count


def test_type_filter_works_in_query_and_as_parameter(docs_collection):
    expected_urls = ["https://www.example.edu/docs/b.md"]
    assert docs_collection.search_urls("tide type:MD") == expected_urls
    assert docs_collection.search_urls("tide", type="md") == expected_urls
    assert docs_collection.search_urls("type:md") == expected_urls


STOCK_WHOOSH_SCRIPT = """
import sys
sys.modules.update(app=None, indexer=None, clustering=None)
from whoosh import index, qparser
whoosh_index = index.open_dir(sys.argv[1])
query = qparser.QueryParser("content", whoosh_index.schema).parse("volcanoes")
hits = whoosh_index.searcher().search(query, limit=None)
print(*sorted(hit["url"] for hit in hits if hit.score > 0))
"""


@pytest.mark.slow
def test_stock_whoosh_searches_the_index_without_our_packages(sample, tmp_path):
    generation, _ = sample.index.load_current_generation()
    command = [sys.executable, "-c", STOCK_WHOOSH_SCRIPT, generation / "whoosh"]
    whoosh_urls = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split()
    assert whoosh_urls
    assert whoosh_urls == sorted(sample.search_urls("volcanoes"))
