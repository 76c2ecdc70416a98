"""The layout of a web page: its navigation elements, and the `BlockRegion` of each text block."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

from turbohtml import Element, Text

from indexer.ingest.readers.document import BlockRegion

NAVIGATION_SELECTOR = (
    "nav,[role=navigation],[role=contentinfo],[role=search]:not(main *),.navheader,.navfooter,.breadcrumb,.breadcrumbs,"
    "footer:not(article *,main *,section *,blockquote *,[class*=note]),a:is([rel=next],[rel=prev]):not(p a)"
)


@dataclass(frozen=True)
class RegionConfig:
    """The thresholds that distinguish the content of a page from its navigation, header, footer and sidebars."""

    # Text in a generic container is a label up to this many characters, and prose beyond that.
    max_label_length: int = 70
    # A <nav> with a longer paragraph that has no link contains content.
    max_navigation_paragraph_words: int = 4
    # An element with at least this fraction of the page's text is content, whatever its tag, class or ID.
    min_content_text_fraction: float = 0.5


REGION_CONFIG = RegionConfig()

_MAIN_SELECTOR = "main,[role=main]"
# A *peripheral* element is a header, footer, sidebar or menu. It is recognized by its tag, or by its class or ID.
_PERIPHERAL_SELECTOR = "header,footer,aside,nav,[role=banner],[role=complementary]"
_NAMED_CONTAINER_SELECTOR = ":is(div,ul,table,td,section,p):is([class],[id])"
_PERIPHERAL_NAME = re.compile(
    r"(?:^|\s)(?!(?:has|with|no|card|table|panel|modal)[-_])\S*?"
    r"(?:header|footer|sidebar|menu|nav(?:bar|igation|\b)|banner|masthead|toolbar|breadcrumb|copyright)",
    re.IGNORECASE,
)
_LABEL_CONTAINER_TAGS = frozenset(("div", "center", "address", "form", "label", "button", "header", "footer", "aside"))
# Any character except the whitespace and punctuation that separate the links of a menu.
_NON_SEPARATOR = re.compile(r"[^ \t\r\n\u00a0|·•»«›‹<>/\-–—\[\](),:]")


def find_navigation_elements(root: Element) -> list[Element]:
    """Return the elements that the markup of a page identifies as navigation or as its footer."""
    navigation_elements: list[Element] = []
    for element in root.select(NAVIGATION_SELECTOR):
        if _has_page_content(element):
            continue
        if element.tag == "nav" and element.closest(_MAIN_SELECTOR):
            # Of a table of contents within the main content, only the links are navigation.
            navigation_elements += element.select("a")
        else:
            navigation_elements.append(element)
    return navigation_elements


def _has_page_content(element: Element) -> bool:
    """Return whether a navigation element contains the content of the page, as when its end tag is missing."""
    if element.select_one(f"{_MAIN_SELECTOR},h1"):
        return True
    if element.tag != "nav":
        return False
    word_counts = (len(paragraph.text.split()) for paragraph in element.select("p:not(:has(a))"))
    return any(word_count > REGION_CONFIG.max_navigation_paragraph_words for word_count in word_counts)


class RegionClassifier:
    """Assigns a `BlockRegion` to each text block of a page.

    Construct it while `body` still has its <a> elements. Call `classify_blocks` after they have been stripped, when
    each text node is a whole block.
    """

    def __init__(self, body: Element) -> None:
        self._body = body
        link_parents = {cast("Element", link.parent) for link in body.select("a[href]")}
        self._link_only_elements = {parent for parent in link_parents if not _has_direct_text(parent)}
        self._link_only_elements.update(body.select("a[href] *"))

    def classify_blocks(self, block_nodes: list[Text]) -> bytes:
        """Return one `BlockRegion` value for each text node in `block_nodes`."""
        main_elements = self._body.select(_MAIN_SELECTOR)
        has_main = bool(main_elements)
        main_subtree = _collect_subtrees(main_elements or self._body.select("article"))

        peripheral_elements = self._body.select(_PERIPHERAL_SELECTOR)
        if not has_main:
            peripheral_elements += self._find_peripheral_elements_by_name()
        min_content_length = len(self._body.text) * REGION_CONFIG.min_content_text_fraction
        peripheral_subtree = _collect_subtrees(peripheral_elements)
        small_peripheral_subtree = _collect_subtrees(
            [element for element in peripheral_elements if len(element.text) < min_content_length]
        )

        def classify_block(node: Text) -> BlockRegion:
            parent = cast("Element", node.parent)
            if parent in main_subtree:
                return BlockRegion.MAIN
            if parent in self._link_only_elements:
                if has_main or parent in peripheral_subtree:
                    return BlockRegion.MENU
                # A linked h1 is often the site's logo, and a linked h3 to h6 is in a sidebar. An h2 heads content.
                if parent.tag != "h2":
                    return BlockRegion.LINKS
            if has_main or parent in small_peripheral_subtree:
                return BlockRegion.PERIPHERAL
            if parent.tag in _LABEL_CONTAINER_TAGS and len(node.data.strip()) <= REGION_CONFIG.max_label_length:
                return BlockRegion.LABEL
            return BlockRegion.PROSE

        return bytes(map(classify_block, block_nodes))

    def _find_peripheral_elements_by_name(self) -> list[Element]:
        """Return the containers whose class or ID suggests a header, footer, sidebar or menu."""
        return [
            container
            for container in self._body.select(_NAMED_CONTAINER_SELECTOR)
            if _has_peripheral_name(f"{container.attr('class') or ''} {container.attr('id') or ''}")
        ]


def _has_direct_text(element: Element) -> bool:
    """Return whether a child text node of `element` has more than separators."""
    return any(isinstance(node, Text) and _NON_SEPARATOR.search(node.data) for node in element.children)


@lru_cache(1000)  # the pages of a site repeat the same classes
def _has_peripheral_name(classes_and_id: str) -> bool:
    return _PERIPHERAL_NAME.search(classes_and_id) is not None


def _collect_subtrees(roots: list[Element]) -> set[Element]:
    """Return `roots` and all their descendant elements."""
    elements: set[Element] = set()
    for root in roots:
        if root not in elements:  # keeps the cost linear when roots are deeply nested
            elements.add(root)
            elements.update(root.iter_elements())
    return elements


def list_text_nodes(element: Element) -> list[Text]:
    """Return the text nodes under `element` in document order, except those that are only whitespace."""
    return [node for node in element.descendants if isinstance(node, Text) and not node.data.isspace()]
