"""The HTML pages' content and links, as far as they need no browser."""

from xml.etree import ElementTree

import pytest

from app.settings import get_resource_path
from tests.support import REPOSITORY_ROOT
from tests.support.factories import make_html, make_random_text
from tests.support.markup import parse_html

PAGE_PATHS = [
    "/",
    "/search?q=mercury",
    "/search?q=java&topic=1",
    "/search?q=mercurry",
    "/search?q=campus&cluster=none&rank=hubs",
    "/help",
    "/status",
    "/cached?url=crawl_data/parking/index.html&q=maps",
]


def test_unclustered_page_lists_ten_hits(sample):
    page = parse_html(sample.get("/search", q="campus", cluster="none", page=2))
    assert len(page.select(".hit")) == 10


@pytest.mark.slow
@pytest.mark.parametrize("rank", ["vector", "cosine", "pagerank", "authorities", "hubs"])
@pytest.mark.parametrize("method", ["auto", "kmeans", "buckshot", "bisecting", "none"])
def test_page_and_api_have_the_same_first_hit(sample, rank, method):
    for path, query in (("/search", {"q": "court"}), ("/similar", {"url": "crawl_data/index.html"})):
        expected_url = sample.get(f"/api{path}", rank=rank, cluster=method, **query).json["hits"][0]["url"]
        page = parse_html(sample.get(path, rank=rank, cluster=method, **query))
        assert page.select_one(".hit cite").text == expected_url


@pytest.mark.slow
def test_every_link_returns_200(new_collection):
    collection = new_collection()
    collection.update(get_resource_path("crawl_data"))

    targets = set()
    for path in PAGE_PATHS:
        for element in parse_html(collection.get(path)).select("[href],[src]"):
            target = element.attr("href") or element.attr("src")
            targets.add(target.partition("#")[0])

    assert len(targets) > 100
    for target in targets - {""}:
        collection.get(target)


@pytest.mark.slow
@pytest.mark.parametrize("parameters", ["", "k=2&topic=1", "rank=hubs", "rank=authorities"])
def test_facet_count_equals_filtered_result_count(sample, parameters):
    links = parse_html(sample.get(f"/search?q=students&{parameters}")).select("[aria-label='Section filters'] a")

    assert len(links) > 8
    for link in links:
        heading = parse_html(sample.get(link.attr("href"))).select_one("h1").text
        result_count = heading.split()[0].replace("No", "0")
        assert result_count == link.text.split()[-1]


@pytest.mark.slow
def test_damping_does_not_affect_hubs_ranking(collection):
    # The form hides damping for this ranking. The root has more inlinks than the base set admits, so PageRank selects.
    files = {"root.html": make_html("Root", "otter")}
    for n in range(70):
        body = f'<p>{make_random_text(n, 5)} <a href="root.html">r</a> <a href="p{n * n % 70}.html">p</a>'
        files[f"p{n}.html"] = make_html(f"P{n}", body)
    collection.index_files(files)

    def get_hit_urls(damping):
        response = collection.get("/search", q="otter", rank="hubs", cluster="none", per_page=99, damping=damping)
        return [element.text for element in parse_html(response).select("main .hit > .hit-source cite")]

    expected = get_hit_urls(damping=0.85)
    assert expected != []
    assert get_hit_urls(damping=0) == expected


@pytest.mark.slow
def test_compare_page_has_a_table_for_each_chart(sample):
    page = parse_html(sample.get("/compare", q="parking"))
    assert len(page.select("figure svg")) == 17
    assert len(page.select("figure table")) == 17


@pytest.mark.parametrize("query", ["", "zzzz", "ecology"])
def test_compare_page_accepts_query_with_few_or_no_hits(sample, query):
    sample.get("/compare", q=query)


def test_home_page_links_to_collection_topics_and_sample_queries(sample):
    html = sample.get("/").text
    assert "What is in this collection" in html
    assert "/browse?topic=1" in html
    assert "/search?q=mercury" in html


def test_help_page_examples_are_not_links(sample):
    page = parse_html(sample.get("/help"))
    assert page.select(".syntax code")
    assert not page.select(".syntax a")


def test_cached_copy_highlights_operators_as_terms_when_operators_are_off(collection):
    collection.index_records({"a": "It fails after five retries"})
    html = collection.get("/cached", url="a", q="fails after:5 -retries", operators="false").text
    assert ">fails</mark>" in html
    assert ">retries</mark>" in html


def test_open_search_description_lists_url_templates(sample):
    description = ElementTree.fromstring(sample.get("/opensearch.xml").data)
    assert [element.get("template") for element in description.iterfind("{*}Url")] == [
        "http://localhost/search?q={searchTerms}",
        "http://localhost/api/suggest?q={searchTerms}",
    ]


def test_embed_script_is_under_15_kb():
    assert (REPOSITORY_ROOT / "static" / "embed.js").stat().st_size < 15_000
