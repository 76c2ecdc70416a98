"""Topics that are labeled with the titles of a site's chapters."""

import pytest

from indexer.index.corpus import Corpus
from tests.support.factories import make_html, make_random_text

# Maps each chapter's title to the markup with which its pages link to it.
PARENT_LINK_TEMPLATES = {
    "Tide Tables": '<nav><a href="{}" accesskey="U">Up</a></nav>',
    "Harbour Rules": '<ol class="breadcrumb"><li><a href="index.html">Home</a><li><a href="{}">Rules</a></ol>',
    "Boat Repairs": '<link rel="up" href="{}">',
}


def make_manual_files():
    """Return a manual with three chapters of six pages each. The pages of the first two contain "anchor"."""
    files = {"index.html": make_html("Home", "<p>Welcome aboard</p>")}
    for chapter, (title, link_template) in enumerate(PARENT_LINK_TEMPLATES.items()):
        files[f"{chapter}.html"] = make_html(f"Chapter {chapter + 1}. {title}", f"<p>{make_random_text(title, 30)}</p>")
        parent_link = link_template.format(f"{chapter}.html")
        query_text = "anchor. " * 3 if title != "Boat Repairs" else ""
        # A chapter's pages share single words, but no phrase that could be a label.
        shared_words = make_random_text(title, 8).split()
        for page in range(6):
            text = ". ".join([make_random_text(f"{chapter} {page}", 9), *shared_words[page : page + 3]])
            page_title = make_random_text(f"title {chapter} {page}", 1)
            files[f"{chapter}-{page}.html"] = make_html(page_title, f"{parent_link}<p>{query_text}{text}</p>")
    return files


def group_urls_by_label(result):
    """Return a dict that maps each topic's label in the API response `result` to its hits' sorted URLs."""
    urls = [hit["url"].removeprefix("site/") for hit in result["hits"]]
    return {topic["label"]: sorted(urls[index] for index in topic["hits"]) for topic in result["clusters"]}


@pytest.fixture(scope="module")
def manual(new_collection):
    """The indexed manual."""
    return new_collection().index_files(make_manual_files())


@pytest.mark.parametrize(("title", "url_prefix"), [("Tide Tables", "0-"), ("Harbour Rules", "1-")])
def test_chapter_title_labels_only_hits_in_that_chapter(manual, title, url_prefix):
    urls = group_urls_by_label(manual.search("anchor"))[title]
    assert len(urls) >= 5
    assert all(url.startswith(url_prefix) for url in urls)


def test_collection_topics_are_whole_chapters(manual):
    topics = group_urls_by_label(manual.get("/api/browse").json)
    assert topics["Boat Repairs"] == [*(f"2-{page}.html" for page in range(6)), "2.html"]


def test_hidden_chapter_title_is_not_a_label(manual):
    result = manual.with_rules('hide = ["*/0.html"]').search("anchor")
    assert "Tide Tables" not in group_urls_by_label(result)


@pytest.mark.slow
def test_browsing_without_chapters_decodes_few_pages(collection, monkeypatch):
    collection.index_records(
        {f"r{n}": f"{make_random_text(n % 2, 8)} {make_random_text(n + 2, 2)}" for n in range(200)}
    )
    decoded_doc_ids = set()
    original_get_page = Corpus.get_page

    def record_and_get_page(corpus, doc_id):
        decoded_doc_ids.add(doc_id)
        return original_get_page(corpus, doc_id)

    monkeypatch.setattr("app.topics.collection_topics.CLUSTERING_SAMPLE_SIZE", 20)
    monkeypatch.setattr(Corpus, "get_page", record_and_get_page)

    collection.get("/browse")

    assert 20 <= len(decoded_doc_ids) < 100


def test_drilldown_accepts_label_with_breadcrumb_separator(collection):
    files = make_manual_files()
    files["0.html"] = make_html("Chapter 1. Tides › Tables", "<p>The times of high water</p>")
    labels = [topic["label"] for topic in collection.index_files(files).search("anchor")["clusters"]]
    label = next(label for label in labels if "Tide" in label)

    assert collection.search("anchor", topic=labels.index(label) + 1, label=label)["notes"] == []
