"""Tests that boilerplate is excluded from the index, and that repeated content is not."""

import pytest

from microgoogle import cluster_documents
from tests.support.factories import make_html, make_json_lines, make_random_text


@pytest.mark.parametrize(
    "template",
    [
        "<div>Tagline here</div><ul><li><a href=0.html>Boilerplate</a></ul><h1>{name}</h1><p>{text}",
        "<h1>Our site</h1><table><tr><td><a href=0.html>Boilerplate</a> | <a href=1.html>Jobs</a><td>{text}</table>",
        "<h1>{name}</h1><p>{text}</p><div id=site-footer><p>Boilerplate made here</p></div>",
        "<h1>{name}</h1><p>{text}</p><div>Boilerplate made here</div>",
        "<h1>{name}</h1><div class=t-navbar><a href=0.html>Boilerplate</a></div><p>{text}",
        "<p>Boilerplate made here</p><main>{text}</main>",
    ],
)
def test_boilerplate_without_semantic_markup_is_excluded(collection, template):
    files = {}
    for n in range(8):
        body = template.format(name=f"Page {n}", text=make_random_text(n, 30))
        files[f"{n}.html"] = make_html(f"Page {n}", body)
    collection.index_files(files)
    assert collection.search_urls("boilerplate") == []


def test_menu_text_is_excluded_but_its_links_are_counted(collection):
    menu = '<div class="top"><a href="49.html">Alumni Jobs</a></div>'
    files = {}
    for n in range(50):
        header = menu if n < 20 else ""
        files[f"{n}.html"] = make_html(f"Page {n}", f"{header}<p>{make_random_text(n, 30)}")
    files["7.html"] = make_html("Reunion", menu + "<p>Our alumni meet in June and again in the autumn.")
    collection.index_files(files)
    assert collection.search_urls("alumni") == ["7.html"]
    assert collection.search_urls(make_random_text(49, 1), rank="pagerank")[0] == "49.html"
    assert collection.get("/api/status").json["links"] == 20


def test_subdirectory_sidebar_is_excluded_but_shared_inner_block_is_indexed(collection):
    files = {f"main/{n}.html": make_html(f"Page {n}", make_random_text(n, 30)) for n in range(60)}
    for n in range(6):
        content = f"<p>{make_random_text(n + 100, 40)}<p>Monday<p>{make_random_text(n + 200, 40)}"
        files[f"lab/{n}.html"] = make_html(f"Lab {n}", f"<div>Centrifuge booking</div>{content}")
    collection.index_files(files)
    assert collection.search_urls("centrifuge") == []
    assert len(collection.search_urls("monday")) == 6


@pytest.mark.parametrize("title_template", ["Comet", "Comet, copy {}"])
def test_frequently_duplicated_article_is_indexed(collection, title_template):
    article = f"<p>The comet {make_random_text(1, 50)}<p>{make_random_text(2, 50)}"
    files = {f"copy{n}.html": make_html(title_template.format(n), f"{article}<p>Printed on day {n}") for n in range(18)}
    files |= {f"{n}.html": make_html(f"Page {n}", make_random_text(n + 10, 30)) for n in range(10)}
    collection.index_files(files)
    hits = collection.search_hits(make_random_text(2, 1))
    assert sum(1 + len(hit["duplicates"]) for hit in hits) == 18


def test_quoted_paragraph_and_shared_plain_text_line_are_indexed(collection):
    excerpt = "<p>The wombat sanctuary opened on Friday with a parade through the old town.</p>"
    files = {
        f"tag{n}.html": make_html(f"Tag {n}", f"<h1>Tag {n}</h1><p>{make_random_text(n, 9)}</p>{excerpt}")
        for n in range(30)
    }
    files |= {f"reports/{n}.txt": f"{make_random_text(n + 50, 9)}\n\nAsbestos was found." for n in range(5)}
    files["post.html"] = make_html("News", f"<h1>News</h1>{excerpt}<p>{make_random_text(99, 50)}")
    collection.index_files(files)
    assert len(collection.search_urls("wombat")) == 31
    assert len(collection.search_urls("asbestos")) == 5


def test_title_suffix_and_line_shared_by_some_records_are_indexed(collection):
    records = {}
    for n in range(100):
        title_suffix = " - Vegan" if n % 2 else ""
        warning = "\nContains peanuts" if n < 40 else ""
        records[str(n)] = {"title": f"Dish {n}{title_suffix}", "text": make_random_text(n, 8) + warning}
    collection.index_records(records)
    assert len(collection.search_urls("vegan")) == 50
    assert len(collection.search_urls("peanuts")) == 40


def test_paragraph_shared_by_most_text_files_is_indexed(new_collection):
    clause = "Any dispute that arises under this agreement shall be settled by binding arbitration in the county"
    files = {}
    for n in range(10):
        paragraph = clause if n < 8 else ""
        files[f"{n}.txt"] = f"{make_random_text(n, 40)}\n\n{paragraph}\n\n{make_random_text(n + 50, 40)}"
    collection = new_collection().index_files(files)
    assert len(collection.search_urls("arbitration")) == 8
    assert clause in collection.get("/cached", url="site/3.txt").text


@pytest.mark.slow
def test_line_shared_by_some_csv_rows_is_indexed(collection):
    warning = "Made in a kitchen that also handles peanuts and sesame and may hold traces of either of them"
    table = "id,title,text\n"
    for n in range(1000):
        last_line = warning if n < 40 else ""
        table += f'{n},Product {n},"{make_random_text(n, 12)}\n{last_line}"\n'
    collection.index_files({"products.csv": table})
    assert collection.search("peanuts")["total"] == 40
    assert collection.search("product -peanuts")["total"] == 960


@pytest.mark.parametrize(
    "template",
    [
        "<h1>{name}</h1><p>{unit}</p><p>{text}</p>",
        "<header><h1>{name}</h1><p>{unit}</p></header><div>{text}</div>",
        "<h1>{name}</h1><div>{text}</div><div>{unit}</div>",
        "<h1>{name}</h1><p>{text}</p><a href=unit.html>{unit}</a>",
        "<p>{unit}</p><p>{text}</p>",
        "<div>{unit}</div><h1>{name}</h1><p>{text}</p>",
        "<h1>{name}</h1><p>{text}</p><div class=profile-footer>{unit}</div>",
        "<main><h1>{name}</h1><nav><a href=0.html>Home</a><p>{unit} {text}</main>",
        "<main><div role=search>{unit}</div>{text}</main>",
        "<script>start()</script><noscript><h1>{name}</h1><p>{unit} {text}</noscript>",
        "<div class=has-sidebar><p>{text}</p><p>{unit}</p></div>",
        "<main><div class=header>{unit}</div>{text}</main>",
        "<nav><a href=0.html>Home</a><h1>{name}</h1><p>{unit}</p><p>{text}</p></nav><p>The end",
    ],
)
def test_block_shared_by_some_pages_is_indexed(collection, template):
    files = {}
    for n in range(12):
        name = f"Doctor {make_random_text(n, 1)}"
        unit = "Cardiology" if n < 4 else make_random_text(n + 20, 1)
        files[f"{n}.html"] = make_html(name, template.format(name=name, unit=unit, text=make_random_text(n + 40, 30)))
    collection.index_files(files)
    assert len(collection.search_urls("cardiology")) == 4


@pytest.mark.parametrize("file_format", ["jsonl", "html"])
def test_prefix_shared_by_most_titles_is_indexed(collection, file_format):
    records = []
    for n in range(10):
        title = f"Invoice - {make_random_text(n, 1)}" if n < 8 else f"Receipt {n}"
        records.append({"title": title, "text": make_random_text(n + 10, 5)})
    if file_format == "html":
        files = {f"{n}.html": make_html(record["title"], record["text"]) for n, record in enumerate(records)}
    else:
        files = {"a.jsonl": make_json_lines(records)}
    collection.index_files(files)
    assert len(collection.search_urls("invoice")) == 8


@pytest.mark.slow
def test_citation_shared_by_many_pages_is_indexed(collection):
    citation = "<dl><dd><p>Milton Abramowitz and Irene A. Stegun, eds. Handbook of Mathematical Functions, 1972.</dl>"
    files = {}
    for n in range(200):
        references = citation if n < 53 else ""
        files[f"{n}.html"] = make_html(f"f{n}", f"<main><h1>f{n}</h1><p>{make_random_text(n, 20)}{references}</main>")
    collection.index_files(files)
    assert len(collection.search_urls("stegun")) == 53


@pytest.mark.parametrize(
    "template",
    [
        "<main><nav><p>Overview</p><a href=#one>One</a></nav><p>{}</p></main>",
        "<a href=0.html><h2>Overview</h2></a><p>{}</p>",
    ],
)
def test_heading_shared_by_all_pages_is_indexed_next_to_links(collection, template):
    files = {
        f"{n}.html": make_html(make_random_text(n, 1), template.format(make_random_text(n + 40, 30))) for n in range(12)
    }
    collection.index_files(files)
    assert len(collection.search_urls("overview")) == 12


def test_repeated_disclaimer_does_not_form_cluster():
    themes = ("tractor diesel plough gearbox", "violin rosin bridge sonata")
    disclaimer = (
        "This message is confidential and meant only for its addressee so please delete it if it reached you in error"
    )
    documents = []
    for n in range(40):
        footer = disclaimer if n % 4 < 2 else ""
        documents.append(f"The {themes[n % 2]} {make_random_text(n, 3)}\n{footer}")
    clusters = cluster_documents(documents)["clusters"]
    assert sorted(cluster["hits"] for cluster in clusters) == [list(range(0, 40, 2)), list(range(1, 40, 2))]
