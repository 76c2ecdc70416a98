"""Tests of text extraction from HTML, XHTML and Markdown."""

import pytest

from indexer.ingest.readers.dispatch import read_document


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<li>oak</li><li>elm</li>ash<br>fir <b>bir</b>ch", "oak elm ash fir birch"),
        ("Fahr&shy;rad&shy;keller", "Fahrradkeller"),
        ("<aside>aside</aside>", "aside"),
        ("<form><ul><li>form</ul></form>", "form"),
        ("<nav>only a menu</nav>", "only a menu"),
        ("<nav>menu</nav><p>own<script>code</script><style>p{}</style><footer>foot</footer>", "own"),
        ("<table><tr><td>one<td>two</table><a href=a>x</a><a href=b>y</a>", "one two x y"),
        ("<h2 id=a></h2><h2 id=b>b</h2>wo<!-- c -->rd", "b word"),
    ],
)
def test_html_text_is_extracted(markup, expected):
    document = read_document(markup.encode(), "text/html", "http://a.test/")
    assert " ".join(document.blocks) == expected


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("prefix", "expected_title", "prefix_blocks"),
    [
        ("---\n---\n", "", []),
        ("---\ntitle: Notes\n...\n", "Notes", []),
        ("---\ntitle: >-\n  Field\n  notes\n---\n", "Field notes", []),
        ('+++\ntitle = "Notes"\n+++\n', "Notes", []),
        ("---\nJust a line between rules\n\n---\n", "", ["Just a line between rules"]),
        ("Use the <title> or <script> tag\n\n", "", ["Use the <title> or <script> tag"]),
    ],
)
def test_markdown_front_matter_is_separated_from_body(prefix, expected_title, prefix_blocks, line_end):
    text = f"{prefix}first\n\n---\n\nsecond\n".replace("\n", line_end)
    document = read_document(text.encode(), "text/markdown", "http://a.test/")
    assert document.title == expected_title
    assert document.blocks == [*prefix_blocks, "first", "second"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("head", ['<title>T</title><script src="a.js"/>', "<title/>", "<style type='text/css' />"])
def test_self_closing_xhtml_element_does_not_consume_body(head, encoding):
    markup = f'<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><head>{head}</head><body><p>whole</p>'
    assert read_document(markup.encode(encoding), "application/xhtml+xml", "http://a.test/").blocks == ["whole"]


def test_markdown_text_after_unclosed_tag_or_comment_is_preserved():
    text = b"A <script> tag\n\nmiddle\n\n<script>code()</script>\n\n<!-- open\n\nend"
    assert " ".join(read_document(text, "text/markdown", "").blocks) == "A <script> tag middle <!-- open end"
