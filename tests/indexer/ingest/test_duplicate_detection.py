"""Tests that only duplicate documents are collapsed into one hit."""

from itertools import product

import pytest

from tests.support.factories import make_html, make_json_lines, make_random_text


def make_revisions():
    """Return 100 texts of about 200 words, each of which differs from the previous one by three words."""
    words = make_random_text(1, 200).split()
    revisions = []
    for n in range(100):
        words[2 * n : 2 * n + 3] = make_random_text(n + 2, 3).split()
        revisions.append(f"minutes {' '.join(words)}")
    return revisions


def test_distinct_titles_prevent_collapsing_but_file_names_do_not(collection):
    text = make_random_text(1, 45)
    collection.index_files(
        {
            "a.html": make_html("Red kettle", text),
            "b.html": make_html("Blue toaster", text),
            "c.txt": "memo",
            "d.txt": "memo",
        }
    )
    assert len(collection.search_urls(make_random_text(1, 1))) == 2
    assert collection.search_hits("memo")[0]["duplicates"] == ["site/d.txt"]


def test_files_and_records_are_collapsed_only_when_text_is_identical(new_collection):
    shared_text = make_random_text(1, 90)
    files = {
        f"lease{n}.txt": f"This lease is made with {make_random_text(n + 10, 1)} at {900 + n} a month. {shared_text}"
        for n in range(6)
    }
    files["invoices.jsonl"] = make_json_lines([{"text": f"Invoice {n} {shared_text}"} for n in range(50)])
    files |= {"plus.txt": "balance +5", "minus.txt": "balance -5", "again.md": "balance\n\n-5"}
    collection = new_collection().index_files(files)
    assert collection.search("lease")["total"] == 6
    assert collection.search("invoice")["total"] == 50
    assert collection.search("balance")["total"] == 2


@pytest.mark.slow
def test_near_duplicate_grouping_is_not_transitive(collection):
    revisions = make_revisions()
    collection.index_files({f"{n}.txt": text for n, text in enumerate(revisions)})
    assert collection.search("minutes")["total"] == 100

    texts_by_path = {f"1.{n}/minutes.html": text for n, text in enumerate(revisions)}
    collection.index_files({path: make_html("Minutes", text) for path, text in texts_by_path.items()})
    hits = collection.search_hits("minutes type:html")
    for hit in hits:
        urls = [hit["url"], *hit["duplicates"]]
        word_sets = [set(texts_by_path[url.removeprefix("site/")].split()) for url in urls]
        for words, other_words in product(word_sets, repeat=2):
            assert len(words & other_words) > 0.7 * len(words)
    assert 4 < len(hits) < 100


def test_print_version_is_collapsed_but_other_page_from_same_template_is_not(collection):
    titles = ("Aspirin", "Aspirin (print version)", "Aspirin for children")
    shared_text = make_random_text(1, 150)
    files = {f"{n}.html": make_html(title, f"dosage {shared_text} n{n}") for n, title in enumerate(titles)}
    collection.index_files(files)
    assert sorted(len(hit["duplicates"]) for hit in collection.search_hits("dosage")) == [0, 1]


def test_text_absent_from_canonical_page_is_indexed(collection):
    head = '<link rel="canonical" href="http://a.test/1.html">'
    shared_body = f"<p>{make_random_text(1, 200)}</p>"
    files = {
        "1.html": make_html("Thread", shared_body, head),
        "2.html": make_html("Thread", f"{shared_body}<p>A late reply", head),
    }
    collection.index_files(files, base_url="http://a.test/")
    assert collection.search_urls("reply") == ["http://a.test/2.html"]
