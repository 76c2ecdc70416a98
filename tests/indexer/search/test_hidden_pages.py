"""With `hide`, an index responds as one that never had the hidden pages."""

import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.factories import make_html, make_json_lines, make_links, make_message, make_random_text, make_zip

RULES = 'hide = ["*/drafts/*", "*/private.zip", "*/hr.eml"]'
# Words that are a typo, a prefix or an inflection apart, so that a hidden one could displace a visible one.
SHARED_WORDS = "parking parting packing barking garden gardens warden running permit permits harbor kiln".split()
HIDDEN_WORDS = "parkign parkin runnings gardner wardens permitted kiln_secret zygomorphic layoffs -xzf".split()
VISIBLE_WORDS = "run secret tariff".split()
OPERANDS = [
    *SHARED_WORDS,
    *HIDDEN_WORDS,
    *VISIBLE_WORDS,
    *"parkng gardem layofs runnings* par* zyg* salary:5 team:red type:eml site:drafts lang:de after:2019".split(),
    '"parking permit"',
    "-garden",
]


def make_files(seed):
    """Return `(visible_files, hidden_files)`."""
    rng = random.Random(seed)

    def make_text(words):
        return f"We saw the {' and the '.join(rng.sample(words, 4))}. {make_random_text(rng.random(), 2)}"

    def make_page(words):
        targets = (f"/{rng.choice(['', 'drafts/'])}{rng.randrange(12)}.html" for _ in range(2))
        return make_html(make_random_text(rng.random(), 2), f"<p>{make_text(words)}</p>{make_links(*targets)}")

    visible_words = SHARED_WORDS + VISIBLE_WORDS
    hidden_words = rng.sample(SHARED_WORDS, 4) + HIDDEN_WORDS
    visible = {f"{number}.html": make_page(visible_words) for number in range(12)}
    visible["teams.jsonl"] = make_json_lines(
        {f"v{number}": {"text": make_text(visible_words), "team": team} for number, team in enumerate(["red", "blue"])}
    )
    hidden = {f"drafts/{number}.html": make_page(hidden_words) for number in range(12)}
    staff = {f"h{number}": {"text": make_text(hidden_words), "team": "red", "salary": "5"} for number in range(6)}
    hidden["drafts/staff.jsonl"] = make_json_lines(staff)
    hidden["drafts/copy.html"] = visible["0.html"]
    hidden["drafts/de.html"] = f'<html lang="de"><title>Hafen</title><p>{make_text(hidden_words)}</p>'
    hidden["private.zip"] = make_zip({"a.csv": f"id,text\nz1,{make_text(hidden_words)}\n"})
    hidden["hr.eml"] = make_message(make_text(hidden_words), attachments={"a.txt": make_text(hidden_words)})
    return visible, hidden


@pytest.fixture(scope="module", params=[1, 2])
def index_pair(request, new_collection):
    """An index under the rules, and one that never had the hidden pages."""
    visible, hidden = make_files(request.param)
    return new_collection().index_files(visible | hidden).with_rules(RULES), new_collection().index_files(visible)


def summarize_response(response):
    hits = {frozenset([hit["url"], *hit["duplicates"]]) for hit in response["hits"]}
    return [hits, *(response[key] for key in ("total", "filters", "suggestion", "corrected", "notes"))]


@given(
    operands=st.lists(st.sampled_from(OPERANDS), min_size=1, max_size=2),
    rank=st.sampled_from(["vector", "cosine", "pagerank"]),
    prefix=st.sampled_from(["true", "false"]),
)
def test_hits_counts_and_corrections_are_equal(index_pair, operands, rank, prefix):
    actual, expected = (index.search(" ".join(operands), rank=rank, prefix=prefix) for index in index_pair)
    assert summarize_response(actual) == summarize_response(expected)
    shown_text = json.dumps([actual["clusters"], [hit["snippet"] for hit in actual["hits"]]])
    assert set(re.findall(r"[\w-]+", shown_text.lower())).isdisjoint(HIDDEN_WORDS)


@pytest.mark.parametrize("query", OPERANDS)
def test_single_operand_response_is_equal(index_pair, query):
    actual, expected = (summarize_response(index.search(query)) for index in index_pair)
    assert actual == expected


def test_completions_are_equal(index_pair):
    prefixes = {word[:length] for word in SHARED_WORDS + HIDDEN_WORDS for length in (1, 3, 6)} | {"site:", "type:"}
    actual, expected = ([index.get("/api/suggest", q=text).json for text in sorted(prefixes)] for index in index_pair)
    assert actual == expected


def test_status_counts_are_equal(index_pair):
    statuses = (index.get("/api/status").json for index in index_pair)
    actual, expected = ((status["pages"], status["links"], status["sources"][0]["pages"]) for status in statuses)
    assert actual == expected


def test_overview_is_equal(index_pair):
    actual, expected = (summarize_response(index.get("/api/browse").json) for index in index_pair)
    assert actual == expected


def test_hidden_sections_do_not_crowd_out_semantic_matches(collection, model):
    drafts = {f"d{number}": f"Car repair, job {number}" for number in range(320)}
    files = {
        "drafts/jobs.jsonl": make_json_lines(drafts),
        "shop.html": make_html("Automobile maintenance", "We fix vehicles."),
    }
    collection_with_rules = collection.index_files(files, model=model).add_embeddings().with_rules(RULES)
    assert collection_with_rules.search_urls("car repair") == ["shop.html"]
