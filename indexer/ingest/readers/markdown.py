"""Rendering of Markdown and Jupyter notebooks to HTML, which the HTML reader then reads."""

import json
import re
import tomllib
from contextlib import suppress
from html import escape
from typing import Any

import yaml
from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.footnote import footnote_plugin

from indexer.ingest.readers.document import MAX_HEADING_LEVEL

MAX_FRONT_MATTER_KEY_WORDS = 2  # a longer YAML key is a sentence that contains a colon

_FRONT_MATTER = re.compile(
    r"---[ \t]*\n(?P<yaml>(?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)"
    r"|\+\+\+[ \t]*\n(?P<toml>(?:.*\n)*?)\+\+\+[ \t]*(?:\n|\Z)"
)
# The content of these elements is raw text or is not indexed. If a document mentions such a tag in a sentence, or
# never closes it, all the text after the tag would be lost.
_OPAQUE_TAGS = "title textarea style xmp iframe noembed noframes noscript script plaintext select template".split()
_OPAQUE_TAG = re.compile(rf"</?(?:{'|'.join(_OPAQUE_TAGS)})\b", re.IGNORECASE)
_META_NAMES_BY_FRONT_MATTER_KEY = {
    **dict.fromkeys(("tags", "keywords", "categories"), "keywords"),
    **dict.fromkeys(("author", "authors"), "author"),
    **dict.fromkeys(("date", "published", "pubdate", "created"), "date"),
    **dict.fromkeys(("description", "summary"), "description"),
    **dict.fromkeys(("lang", "language"), "content-language"),
}
_CODE_FENCE = "~~~~~~~~"


def render_markdown(text: str) -> str:
    """Return the Markdown `text` as HTML. Its front matter becomes <title> and <meta> tags."""
    front_matter, body = _split_front_matter(re.sub(r"\r\n?", "\n", text))
    renderer = MarkdownIt().enable("table").use(anchors_plugin, max_level=MAX_HEADING_LEVEL).use(footnote_plugin)
    renderer.add_render_rule("html_inline", _render_inline_html)
    markup = _escape_unclosed_tags(str(renderer.render(body)))
    return _render_front_matter(front_matter) + markup


def _render_inline_html(_renderer: Any, tokens: Any, token_index: int, *_: Any) -> str:
    """Render an inline HTML tag for markdown-it, escaping it if it is one of `_OPAQUE_TAGS`."""
    tag: str = tokens[token_index].content
    return escape(tag) if _OPAQUE_TAG.match(tag) else tag


def _escape_unclosed_tags(markup: str) -> str:
    """Return `markup` with each comment and each of `_OPAQUE_TAGS` escaped if it is never closed."""
    delimiters = [("!--", "-->")] + [(rf"{tag}\b", f"</{tag}") for tag in _OPAQUE_TAGS]
    for start_pattern, end_delimiter in delimiters:
        head, last_end_delimiter, tail = markup.rpartition(end_delimiter)
        markup = head + last_end_delimiter + re.sub(f"(?i)<(?={start_pattern})", "&lt;", tail)
    return markup


def _split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Return `(front_matter, body)`. Text between two rules at the start is body unless it parses as a mapping."""
    match = _FRONT_MATTER.match(text)
    if not match:
        return {}, text
    body = text[match.end() :]
    with suppress(yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError):
        if match["toml"] is not None:
            return tomllib.loads(match["toml"]), body
        # BaseLoader constructs only strings, lists and mappings, so it is safe on untrusted input.
        mapping = yaml.load(match["yaml"], yaml.BaseLoader) if match["yaml"].strip() else {}
        if isinstance(mapping, dict) and all(len(key.split()) <= MAX_FRONT_MATTER_KEY_WORDS for key in mapping):
            return mapping, body
    return {}, text


def _render_front_matter(front_matter: dict[str, Any]) -> str:
    """Return the <title> and <meta> tags for the recognized keys of `front_matter`."""
    front_matter = {str(key).lower(): value for key, value in front_matter.items()}
    tags = []
    title = front_matter.get("title")
    if isinstance(title, str):
        tags.append(f"<title>{escape(title)}</title>")
    for key, meta_name in _META_NAMES_BY_FRONT_MATTER_KEY.items():
        values = front_matter.get(key)
        if not isinstance(values, list):
            values = [values]
        for value in filter(None, values):
            content = value.get("name", "") if isinstance(value, dict) else value
            tags.append(f'<meta name="{meta_name}" content="{escape(str(content))}">')
    return "".join(tags)


def convert_notebook_to_markdown(text: str) -> str:
    """Return the cells of the Jupyter notebook `text`, with their text outputs, as Markdown with front matter."""
    notebook = json.loads(text)
    paragraphs = []
    for cell in _list_notebook_cells(notebook):
        for cell_text in _list_cell_texts(cell):
            is_code = bool(cell_text) and cell["cell_type"] == "code"
            paragraphs.append(f"{_CODE_FENCE}\n{cell_text}\n{_CODE_FENCE}" if is_code else cell_text)
    metadata = notebook.get("metadata", {})
    front_matter = {key: value for key, value in metadata.items() if key in ("title", "authors")}
    return f"---\n{json.dumps(front_matter, ensure_ascii=False)}\n---\n" + "\n\n".join(paragraphs)


def _list_notebook_cells(notebook: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the cells of `notebook`. Before nbformat 4 they are grouped in worksheets."""
    if notebook.get("cells"):
        return list(notebook["cells"])
    cells = []
    for worksheet in notebook["worksheets"]:
        cells += worksheet["cells"]
    return cells


def _list_cell_texts(cell: dict[str, Any]) -> list[str]:
    """Return the source of `cell` and the text of each output. Each is stored as a string or a list of lines."""
    texts = [cell.get("source") or cell.get("input", "")]
    for output in cell.get("outputs", ()):
        texts.append(output.get("text") or output.get("data", {}).get("text/plain", ""))
    return ["".join(lines) for lines in texts]
