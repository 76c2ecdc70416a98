"""Tests that all of a document's content is searchable and appears on its cached page."""

import random
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.collection import Collection
from tests.support.factories import make_docx, make_html, make_json_lines, make_random_text


def format_lines(template, lines):
    return "".join(template.format(line) for line in lines)


FACTORIES_BY_SUFFIX = {
    "html": lambda title, lines: make_html(
        title, "<div><a href=0.html>Home</a></div>" + format_lines("<p>{}</p>", lines)
    ),
    "xhtml": lambda title, lines: make_html(title, f"<h1>{title}</h1><ul>" + format_lines("<li>{}</li>", lines)),
    "htm": lambda title, lines: make_html(title, "<main>" + format_lines("<div><a href=x>{}</a></div>", lines)),
    "txt": lambda _, lines: "\n\n".join(lines),
    "md": lambda title, lines: f"# {title}\n\n" + "\n\n".join(lines),
    "docx": lambda _, lines: make_docx(*lines),
}
SHARED_LINES = [make_random_text(seed, word_count) for seed, word_count in enumerate([1, 1, 2, 5, 14, 14, 30, 60])]


def search_urls_with_duplicates(collection, query):
    urls = set()
    for hit in collection.search_hits(query):
        urls.update([hit["url"], *hit["duplicates"]])
    return {url.removeprefix("site/") for url in urls}


def generate_corpus(rng, document_count, formats):
    """Return `(files, urls_by_word)` for documents that consist mostly of SHARED_LINES, so many are near duplicates."""
    files = {}
    records = {}
    urls_by_word = defaultdict(set)
    probabilities = {line: rng.choice([0.1, 0.4, 0.9, 1]) for line in SHARED_LINES}
    for n in range(document_count):
        lines = [line for line in SHARED_LINES if rng.random() < probabilities[line]]
        lines.insert(rng.randint(0, len(lines)), make_random_text(100 + n, rng.choice([1, 3, 40])))
        max_line_count = rng.choice([99, 99, 99, 2])
        lines = lines[:max_line_count]
        file_format = rng.choice(formats)
        title = rng.choice(["Same", f"Page {n}"])
        url = f"{rng.choice('ab')}/{n}.{file_format}"
        if file_format == "record":
            records[url] = {"title": title, "text": "\n".join(lines)}
        else:
            files[url] = FACTORIES_BY_SUFFIX[file_format](title, lines)
        for word in " ".join(lines).split():
            urls_by_word[word].add(url)
    if records:
        files["r.jsonl"] = make_json_lines(records)
    return files, urls_by_word


@pytest.mark.slow
@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    document_count=st.integers(1, 60),
    formats=st.sets(st.sampled_from([*FACTORIES_BY_SUFFIX, "record"]), min_size=1),
)
def test_every_content_word_matches_its_documents(seed, document_count, formats):
    files, urls_by_word = generate_corpus(random.Random(seed), document_count, sorted(formats))
    with tempfile.TemporaryDirectory() as directory:
        collection = Collection(Path(directory)).index_files(files)
        for word, expected_urls in urls_by_word.items():
            assert expected_urls <= search_urls_with_duplicates(collection, word), word


def test_svg_text_is_indexed_and_cached(collection):
    collection.index_files({"a.html": make_html("A", "Look<svg><text>flywheel</text></svg>")})
    assert collection.search_urls("flywheel") == ["a.html"]
    assert "flywheel" in collection.get("/cached", url="site/a.html").text


def test_words_beyond_max_title_length_are_indexed(collection):
    collection.index_records({"long": {"title": f"{make_random_text(1, 60)} zebra"}})
    assert collection.search_urls("zebra") == ["long"]


@pytest.mark.slow
def test_long_cached_page_is_paginated(collection, monkeypatch):
    monkeypatch.setattr("app.web.cached_markup.MAX_CACHED_PART_LENGTH", 200_000)
    collection.index_files({"long.txt": "The opening.\n\n" + f"{make_random_text(0, 1000)}\n\n" * 50 + "closing"})
    parts = [collection.get("/cached", url="site/long.txt", page=number).text for number in (1, 2, 3)]
    assert ["opening" in part for part in parts] == [True, False, False]
    assert ["closing" in part for part in parts] == [False, False, True]
    assert ">closing</mark>" in collection.get("/cached", url="site/long.txt", q="closing").text
    collection.get("/cached", 404, url="site/long.txt", page=4)
