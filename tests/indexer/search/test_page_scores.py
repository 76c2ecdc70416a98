"""The page-level components of the `vector` score."""

import pytest

from tests.support.factories import make_html, make_random_text


def test_exact_title_match_ranks_first(new_collection):
    records = {
        "a": {"title": "Old tide tables", "text": "tide tables " * 20},
        "b": {"title": "Tide tables", "text": make_random_text(1, 40)},
    }
    assert new_collection().index_records(records).search_urls("tide tables") == ["b", "a"]


def test_relevance_feedback_boosts_page_similar_to_top_hits(new_collection):
    top_text = "harbour tide moon anchor keel mast rigging sailcloth"
    records = {f"best{number}": f"{top_text} {make_random_text(number, 1)}" for number in range(5)}
    records |= {"a-dissimilar": "harbour rent deposit landlord", "b-similar": "harbour mast rigging sailcloth"}
    records |= {f"other{number}": make_random_text(10 + number, 4) for number in range(20)}
    urls = new_collection().index_records(records).search_urls("harbour tide moon anchor keel")
    assert urls[5:] == ["b-similar", "a-dissimilar"]


def test_proximity_does_not_cross_page_boundary(collection):
    collection.index_records({url: {"title": "tables", "text": f"{make_random_text(url, 9)} tide"} for url in "ab"})
    first, second = collection.search_hits("tide tables")
    assert first["score"] == second["score"]


def test_title_with_several_prefix_matches_is_boosted_once(collection):
    collection.index_files(
        {"a.csv": "id,title,text\na,Parser parsec parsnip parsley,one\nb,Parser and two others,two\n"}
    )
    components = [
        component for hit in collection.search_hits("pars*", explain=True) for component in hit["explanation"]
    ]
    title_boosts = [component["share"] for component in components if component["name"].startswith("Its title")]
    assert len(title_boosts) == 2
    assert title_boosts[0] == title_boosts[1]


def test_filter_does_not_change_scores(new_collection):
    headings = ("heron heron", "heron egret", "egret")
    files = {}
    for number in range(12):
        heading = headings[number % 3]
        text = make_random_text(number, number + 3)
        body = f"<h2>{heading}</h2><p>{text} {heading}<h2>Other</h2><p>{text}"
        files[f"{number % 2}/{number}.html"] = make_html(f"Bird {number}", body)
    collection = new_collection().index_files(files)

    all_hits = collection.search_hits("heron egret")
    expected_scores = {hit["url"]: hit["score"] for hit in all_hits if hit["url"].startswith("site/1/")}
    filtered_hits = collection.search_hits("heron egret", site="site/1")
    assert {hit["url"]: hit["score"] for hit in filtered_hits} == expected_scores
    assert len(expected_scores) == 6


def test_proximity_and_anchor_text_boost_pages_and_link_lists_rank_last(collection):
    collection.index_files(
        {
            "a.html": make_html("A", f"solar {make_random_text(1, 8)} panel"),
            "b.html": make_html("B", f"solar panel {make_random_text(2, 8)}"),
            "c.html": make_html("C", f"heron {make_random_text(3, 9)}"),
            "d.html": make_html("D", f"heron {make_random_text(4, 9)}"),
            "contents.html": make_html("Contents", '<a href="d.html">heron</a> <a href="a.html">everything else</a>'),
        }
    )
    assert collection.search_urls("solar panel") == ["b.html", "a.html"]
    assert collection.search_urls("heron") == ["d.html", "c.html", "contents.html"]


@pytest.mark.parametrize("newest_version", ["latest", "10.0"])
def test_newest_version_represents_its_duplicates(new_collection, newest_version):
    versions = dict.fromkeys(["1.0", "2.0", "10.0", newest_version])
    files = {}
    for version_index, version in enumerate(versions):
        # An older version has more occurrences of the query term, and so a higher score.
        body = f"<p>{'setup ' * (5 - version_index)}{make_random_text(0, 200)}</p>"
        files[f"{version}/install.html"] = make_html(f"Install Kiln {version}", body)
    (hit,) = new_collection().index_files(files).search_hits("setup")
    assert hit["url"] == f"site/{newest_version}/install.html"
    assert len(hit["duplicates"]) == len(versions) - 1
