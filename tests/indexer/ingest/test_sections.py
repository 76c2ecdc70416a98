"""Tests of how a page is split into sections, each with a heading path and an anchor."""

from tests.support.factories import make_html, make_pdf, make_random_text, make_zip


def index_sections(collection, name, content):
    """Index one file and return its sections."""
    corpus = collection.index_files({name: content}).index.get_backend().corpus
    return [corpus.get_section(section_id) for section_id in range(corpus.page_section_offsets[1])]


def summarize_sections(sections):
    """Return `(headings, anchor, last_word)` for each section."""
    return [(section.headings, section.anchor, section.text.split()[-1]) for section in sections]


def test_html_is_split_at_headings_and_definitions(collection):
    body = """<h1 id=top>Settings</h1><p>intro</p><h2 id=memory>Memory</h2><p>about</p>
        <dl><dt id=work-mem>work_mem</dt><dd>sorts</dd><dt>no id</dt><dd>joins</dd></dl>
        <section id=disk><h2>Disk</h2><p>files</p></section>"""
    sections = index_sections(collection, "a.html", make_html("Manual", body))
    assert summarize_sections(sections) == [
        (["Settings"], "top", "intro"),
        (["Settings", "Memory"], "memory", "about"),
        (["Settings", "Memory", "work_mem"], "work-mem", "joins"),
        (["Settings", "Disk"], "disk", "files"),
    ]


def test_markdown_is_split_at_headings(collection):
    sections = index_sections(collection, "a.md", "# Guide\n\nintro\n\n## First steps\n\nwalk\n")
    assert summarize_sections(sections) == [
        (["Guide"], "guide", "intro"),
        (["Guide", "First steps"], "first-steps", "walk"),
    ]


def test_docx_is_split_at_headings(collection):
    body = "".join(
        f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'
        for style, text in [("Heading1", "Lease"), ("Normal", "intro"), ("Heading2", "Rent"), ("Normal", "monthly")]
    )
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    data = make_zip({"word/document.xml": f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'})
    sections = index_sections(collection, "a.docx", data)
    actual = [(headings, last_word) for headings, _, last_word in summarize_sections(sections)]
    assert actual == [(["Lease"], "intro"), (["Lease", "Rent"], "monthly")]


def test_pdf_is_split_at_pages(collection):
    sections = index_sections(collection, "a.pdf", make_pdf(["first sheet", "second leaf"]))
    actual = [(anchor, last_word) for _, anchor, last_word in summarize_sections(sections)]
    assert actual == [("page=1", "sheet"), ("page=2", "leaf")]


def test_long_text_is_split_into_passages_without_loss(collection):
    text = make_random_text(1, 3000)
    sections = index_sections(collection, "a.txt", text)
    assert len(sections) > 4
    assert "".join(section.text for section in sections).split() == text.split()


def test_hit_links_to_only_anchor_when_it_follows_first_block(collection):
    collection.index_files({"a.html": make_html("A", f"<p>{make_random_text(1, 200)}</p><h2 id=end>Closing</h2>")})
    assert collection.search_hits("closing")[0]["link"].endswith("#end")
