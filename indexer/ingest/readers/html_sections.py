"""Section boundaries in an HTML page: headings, definitions that have an ID, and named anchors."""

from collections.abc import Iterator
from typing import NamedTuple

from turbohtml import Element, Text

from indexer.ingest.readers.document import MAX_HEADING_LEVEL

HEADING_SELECTOR = "h1,h2,h3,h4,h5,h6"
ANCHOR_LEVEL = MAX_HEADING_LEVEL + 1  # the level of a named anchor; each level of nested definitions adds 1
MAX_ANCESTOR_DEPTH = 5  # how many ancestors of a heading are searched for an ID

_MARKER_PREFIX = "\ufdd0"  # a noncharacter, which Unicode reserves for internal use
_LINK_TARGET_SELECTOR = ":is([id],a[name])"
_CODE_SELECTOR = "code,tt,kbd,var"
# The first cell of a table row that has a link target and code, and no nested table or definition list.
_DEFINITION_CELL_SELECTOR = (
    f"tr > :is(td,th):first-child:is([id],tr[id] > *,:has({_LINK_TARGET_SELECTOR}))"
    f":has({_CODE_SELECTOR}):not(:has(table,dl))"
)
_BLOCK_TAGS = ("p", "div", "pre", "ul", "ol", "dl", "table", "blockquote")
_DEFINITION_LIST_TAGS = ("dl", "table")


class SectionBoundary(NamedTuple):
    """The start of a section, or the end of a definition list, after which the enclosing section continues."""

    level: int
    anchor: str = ""
    is_end: bool = False


def mark_section_boundaries(body: Element) -> dict[str, SectionBoundary]:
    """Insert a paragraph with a unique marker text at each section boundary. Return the boundaries by marker text.

    The markers keep their positions when `body` is later flattened to a list of text nodes.
    """
    boundaries_by_marker: dict[str, SectionBoundary] = {}

    def create_marker(boundary: SectionBoundary) -> Element:
        marker_text = f"{_MARKER_PREFIX}{len(boundaries_by_marker)}"
        boundaries_by_marker[marker_text] = boundary
        return Element("p", None, [Text(marker_text)])

    heading_elements = [heading for heading in body.select(HEADING_SELECTOR) if heading.text.strip()]
    headings = [(heading, _find_heading_id(heading)) for heading in heading_elements]
    definitions = list(_iter_definitions(body))
    used_ids = {element_id for _, element_id in headings + definitions}

    for anchor in body.select("a[name]:not([href])"):
        anchor_id = _get_id(anchor)
        if anchor_id not in used_ids and _is_section_anchor(anchor):
            anchor.insert_before(create_marker(SectionBoundary(ANCHOR_LEVEL, anchor_id)))

    for heading, heading_id in headings:
        level = int(heading.tag.removeprefix("h"))
        heading.insert(0, create_marker(SectionBoundary(level, heading_id)))

    levels_by_list: dict[Element, int] = {}
    for term, term_id in definitions:
        enclosing_lists = [
            node for node in term.ancestors if isinstance(node, Element) and node.tag in _DEFINITION_LIST_TAGS
        ]
        level = ANCHOR_LEVEL + len(enclosing_lists)
        term.insert(0, create_marker(SectionBoundary(level, term_id)))
        if enclosing_lists:
            levels_by_list[enclosing_lists[0]] = level
    for definition_list, level in levels_by_list.items():
        definition_list.append(create_marker(SectionBoundary(level, is_end=True)))
    return boundaries_by_marker


def _get_id(element: Element | None) -> str:
    """Return the `id` or `name` attribute of `element`, or an empty string."""
    if element is None:
        return ""
    return element.attr("id") or element.attr("name") or ""


def _get_anchor_id(element: Element | None) -> str:
    """Return the ID of `element` if it is an <a>, or else an empty string."""
    return _get_id(element) if element is not None and element.tag == "a" else ""


def _iter_definitions(body: Element) -> Iterator[tuple[Element, str]]:
    """Yield `(element, id)` for each <dt>, and each table row's first cell that starts with code, that has an ID."""
    for term in body.select("dt"):
        term_id = (
            _get_id(term)
            or _get_id(term.select_one("dt > a:first-child"))
            or _get_anchor_id(_get_previous_element(term))
        )
        if term_id:
            yield term, term_id
    for cell in body.select(_DEFINITION_CELL_SELECTOR):
        code_text = cell.select(_CODE_SELECTOR)[0].text.strip()
        if code_text and cell.text.lstrip().startswith(code_text):
            cell_id = _get_id(cell.closest("tr")) or _get_id(cell) or _get_id(cell.select_one(_LINK_TARGET_SELECTOR))
            yield cell, cell_id


def _is_section_anchor(anchor: Element) -> bool:
    """Return whether the named `anchor` starts a section: it is empty, and is not in the middle of a sentence."""
    if anchor.text.strip() or anchor.closest(f"{HEADING_SELECTOR},dt,pre,table"):
        return False
    for siblings in (anchor.previous_siblings, anchor.next_siblings):
        neighbor = next((node for node in siblings if node.text.strip()), None)
        if neighbor is None or (isinstance(neighbor, Element) and neighbor.tag in _BLOCK_TAGS):
            return True
    return False


def _find_heading_id(heading: Element) -> str:
    """Return the ID of `heading`, of an anchor just before it, of an ancestor that it starts, or of a descendant."""
    if heading_id := heading.attr("id"):
        return heading_id
    previous_element = _get_previous_element(heading)
    if anchor_id := _get_anchor_id(previous_element):
        return anchor_id
    element = heading
    for _ in range(MAX_ANCESTOR_DEPTH):
        parent = element.parent
        if not isinstance(parent, Element):
            break
        if previous_element is not None and previous_element.text.strip():
            break
        if parent_id := parent.attr("id"):
            return parent_id
        element = parent
        previous_element = _get_previous_element(parent)
    return _get_id(heading.select_one("[id],a[name]"))


def _get_previous_element(element: Element) -> Element | None:
    return next((node for node in element.previous_siblings if isinstance(node, Element)), None)
