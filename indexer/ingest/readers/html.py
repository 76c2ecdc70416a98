"""The HTML reader: parses a page and splits its visible text into blocks and sections.

It uses `html_metadata` for links and properties, `html_sections` for section boundaries, and `html_regions` for
navigation elements and the region of each block.
"""

import re
from dataclasses import dataclass
from typing import cast

import turbohtml
from turbohtml import Comment, Element, Text

from indexer.analysis.analyzer import to_single_line, to_single_lines
from indexer.ingest.readers import html_metadata
from indexer.ingest.readers.document import Document
from indexer.ingest.readers.html_regions import RegionClassifier, find_navigation_elements, list_text_nodes
from indexer.ingest.readers.html_sections import (
    ANCHOR_LEVEL,
    HEADING_SELECTOR,
    SectionBoundary,
    mark_section_boundaries,
)
from indexer.ingest.reasons import Problem, SkipReason
from indexer.urls import resolve_link

INVISIBLE_SELECTOR = "script,style,template,noscript,svg :is(title,desc,metadata),iframe,select,rt,rtc,rp,.headerlink"
NEEDS_JAVASCRIPT = Problem(SkipReason.NO_TEXT, "has no text without JavaScript")


@dataclass(frozen=True)
class HtmlConfig:
    """The thresholds of the heuristics that extract text from HTML. Lengths are in characters."""

    # A <noscript> with longer text holds the content of the page, and not just a notice to enable JavaScript.
    max_noscript_notice_length: int = 200
    # A page with more blocks is never taken for the placeholder that a script replaces.
    max_placeholder_block_count: int = 3
    # The block after a named anchor serves as a heading only up to this length.
    max_anchor_heading_length: int = 80


HTML_CONFIG = HtmlConfig()

_INLINE_SELECTOR = (
    "span,code,em,strong,b,i,tt,abbr,acronym,bdi,bdo,big,cite,data,del,dfn,font,ins,kbd,mark,nobr,q,rb,ruby,s,"
    "samp,small,strike,sub,sup,time,u,var,wbr"
)
_IMAGE_FILENAME = re.compile(r"\S+\.(?:png|jpe?g|gif|svg|webp)", re.IGNORECASE)
_ORDINAL_SUFFIX = re.compile(r"st|nd|rd|th|er?|[oa]|\W*")
# In XHTML these are empty elements. An HTML parser would read the rest of the page as their content.
_SELF_CLOSING_TAG = re.compile(
    r"""<(?=[sStTiInN][cCiItTeEfFoO])  # a fast check that rejects nearly every tag
    ((?i:script|title|style|textarea|iframe|noscript|select|template)) ((?:\s[^<>]*["'\s]|\s)?) />""",
    re.VERBOSE,
)
# The whole text of a page that a script has yet to fill in.
_PLACEHOLDER_TEXT = re.compile(
    r"(?:loading|please wait)\W*|\w+ ?(?:\.\.\.|…)|"
    r".{,60}(?:(?:enable|turn on) javascript|(?:app|application|site|page) (?:requires|needs) javascript).{,60}",
    re.IGNORECASE,
)


def read_web_page(markup: str, url: str) -> Document:
    """Read the web page at `url`, omitting its navigation elements unless it has no other text."""
    document = _read_html(markup, url, keep_navigation=False)
    if document.blocks:
        return document
    return _read_html(markup, url, keep_navigation=True)


def read_html_content(markup: str, url: str) -> Document:
    """Read HTML that has no boilerplate, such as rendered Markdown, a mail body or a book chapter."""
    document = _read_html(markup, url, keep_navigation=True)
    document.block_regions = b""
    return document


def get_base_url(root: Element, url: str) -> str:
    """Return the URL against which the links of the page at `url` are resolved."""
    base_element = root.select_one("base[href]")
    if not base_element:
        return url
    return resolve_link(url, base_element.attr("href") or "") or url


def parse_html(markup: str) -> Element:
    """Return the <html> element of `markup`. A <noscript> that holds the content of the page becomes a <div>."""
    markup = _SELF_CLOSING_TAG.sub(r"<\1\2></\1>", markup)
    root = turbohtml.parse(markup, positions=False, scripting=True).root
    assert root is not None  # the parser always creates <html>
    for noscript in root.select("noscript"):
        # With scripting enabled, the parser keeps the content of <noscript> as raw text. Parse it as a <div>.
        inner_markup = noscript.text
        noscript.tag = "div"
        noscript.set_inner_html(inner_markup)
        if len(noscript.text.strip()) <= HTML_CONFIG.max_noscript_notice_length:
            noscript.tag = "noscript"
            noscript.remove("meta")  # it may redirect browsers that have no JavaScript
            continue
        body = root.select_one("body")
        if body and not noscript.closest("body"):
            body.append(noscript)
    return root


def _read_html(markup: str, url: str, *, keep_navigation: bool) -> Document:
    """Read a page. The order of the steps matters, since most of them modify the element tree."""
    root = parse_html(markup)
    base_url = get_base_url(root, url)
    document = Document(language=root.attr("lang") or root.attr("xml:lang") or "")

    # These steps also need the invisible and navigation elements.
    urls_by_href = html_metadata.read_links(root, base_url, document)
    document.parent = html_metadata.find_parent_url(root, base_url, url)
    has_script = root.select_one("script") is not None
    meta_tags = root.select(html_metadata.META_TAG_SELECTOR)
    publication_properties = html_metadata.find_publication_properties(root)

    root.remove(INVISIBLE_SELECTOR)
    if not keep_navigation:
        for element in find_navigation_elements(root):
            element.extract()

    document.title = _find_title(root)
    if body := root.select_one("body"):
        html_metadata.read_anchor_texts(body, urls_by_href, document)
        _insert_alt_text(body)
        _separate_footnote_markers(body)
        _read_blocks(body, document)
    if has_script and _is_placeholder(document.blocks):
        document.skip_reason = NEEDS_JAVASCRIPT

    html_metadata.read_meta_tags(meta_tags, base_url, document)
    for name, value in publication_properties:
        document.set_property(name, value)
    return document


def _find_title(root: Element) -> str:
    """Return the text of <title>, or else of the first <h1>."""
    for selector in ("title", "h1"):
        element = root.select_one(selector)
        if element and (title := to_single_line(element.text)):
            return title
    return ""


def _is_placeholder(blocks: list[str]) -> bool:
    """Return whether `blocks` are empty, or only a notice such as "Loading..."."""
    if len(blocks) > HTML_CONFIG.max_placeholder_block_count:
        return False
    text = " ".join(blocks)
    return not text or _PLACEHOLDER_TEXT.fullmatch(text) is not None


def _insert_alt_text(body: Element) -> None:
    """Insert the alt text of each image as a block after it, or after the heading that contains it."""
    for image in body.select("img[alt]"):
        alt_text = (image.attr("alt") or "").strip()
        if alt_text and not _IMAGE_FILENAME.fullmatch(alt_text):
            preceding_element = image.closest(f"{HEADING_SELECTOR},dt") or image
            preceding_element.insert_after(Element("div", None, [Text(alt_text)]))


def _separate_footnote_markers(body: Element) -> None:
    """Insert a space before each superscript, unless it is an ordinal suffix as in "1st"."""
    for superscript in body.select("sup"):
        if not _ORDINAL_SUFFIX.fullmatch(superscript.text):
            superscript.insert_before(Text(" "))


def _read_blocks(body: Element, document: Document) -> None:
    """Set the blocks, the sections and the block regions of `document` from `body`."""
    boundaries_by_marker = mark_section_boundaries(body)
    for comment in cast("list[Comment]", body.xpath(".//comment()")):
        comment.decompose()
    region_classifier = RegionClassifier(body.strip_tags(_INLINE_SELECTOR))
    # With all inline elements removed, each text node is one block.
    body.strip_tags("a").normalize()
    text_nodes = list_text_nodes(body)
    lines = to_single_lines([node.data for node in text_nodes])

    block_nodes = []
    for node, line in zip(text_nodes, lines, strict=True):
        if line in boundaries_by_marker:
            _add_section_boundary(boundaries_by_marker[line], document)
        elif line:
            document.blocks.append(line)
            block_nodes.append(node)
    _demote_long_anchor_headings(document)
    document.block_regions = region_classifier.classify_blocks(block_nodes)


def _add_section_boundary(boundary: SectionBoundary, document: Document) -> None:
    """Record `boundary` at the next block. Of several boundaries at one block, the outermost level is kept."""
    block_index = len(document.blocks)
    levels = document.section_ends if boundary.is_end else document.heading_levels
    levels[block_index] = min(boundary.level, levels.get(block_index, boundary.level))
    if boundary.anchor:
        document.anchors[block_index] = boundary.anchor


def _demote_long_anchor_headings(document: Document) -> None:
    """Where a named anchor precedes a long block or none, keep the section boundary but drop the heading."""
    for block_index, level in list(document.heading_levels.items()):
        if level != ANCHOR_LEVEL:
            continue
        is_past_end = block_index >= len(document.blocks)
        if is_past_end or len(document.blocks[block_index]) > HTML_CONFIG.max_anchor_heading_length:
            del document.heading_levels[block_index]
            document.section_ends.setdefault(block_index, ANCHOR_LEVEL)
