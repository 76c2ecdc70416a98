"""The reader for Word documents in Office Open XML (docx)."""

import re
from collections.abc import Callable

from indexer.analysis.analyzer import to_text_blocks
from indexer.ingest.readers.document import Document
from indexer.ingest.readers.office.package import Package
from indexer.ingest.readers.office.xml_stream import parse_xml_stream, strip_namespace_prefix
from indexer.urls import resolve_link

EmbeddedReader = Callable[[str, bytes], Document]  # takes the name and the content of a file

_MAIN_PART = "word/document.xml"
_TEXT_PART_STEMS = ("document", "footnotes", "endnotes", "comments", "header", "footer")  # in reading order
_HEADING_STYLE_NAME = re.compile(r"title|heading ?([1-6])", re.IGNORECASE)
_CHARACTERS_BY_TAG = {"tab": " ", "ptab": " ", "br": " ", "cr": " ", "noBreakHyphen": "-"}
# Ruby text (rt) is a separate paragraph, since it would otherwise interrupt the words that it annotates.
_PARAGRAPH_TAGS = ("p", "rt")


def read_docx(package: Package, base_url: str, read_embedded: EmbeddedReader) -> Document:
    """Read a Word document with its notes, comments, headers and footers. `read_embedded` reads embedded files."""
    part_names = package.find_parts(r"word/(styles\.xml|_rels/document\.xml\.rels)")
    for stem in _TEXT_PART_STEMS:
        part_names += package.find_parts(rf"word/{stem}\d*\.xml")
    # Open all parts first, so that a file over the size limit is rejected before any parsing.
    parts = [package.open_part(name) for name in part_names]
    handler = _DocxHandler(package, base_url, read_embedded)
    for part in parts:
        parse_xml_stream(part, handler)
    return handler.document


class _DocxHandler:
    """An `XmlHandler` that builds `document` from the relationships, the styles and then the text parts."""

    def __init__(self, package: Package, base_url: str, read_embedded: EmbeddedReader) -> None:
        self.document = Document()
        self._package = package
        self._base_url = base_url
        self._read_embedded = read_embedded
        # The text fragments of each open paragraph. Paragraphs nest, since a text box contains paragraphs.
        self._paragraph_stack: list[list[str]] = [[]]
        # The ID of a style is localized, but its name is not.
        self._style_names_by_id: dict[str, str] = {}
        self._current_style_id = ""
        self._heading_level = 0  # of the current paragraph; 0 if it is not a heading
        self._is_in_text = False
        self._fallback_depth = 0  # a Fallback element duplicates a text box for older applications

    def start_element(self, name: str, attributes: dict[str, str]) -> None:
        tag = strip_namespace_prefix(name)
        self._is_in_text = tag == "t" and not self._fallback_depth
        if tag in _PARAGRAPH_TAGS:
            self._paragraph_stack.append([])
        elif tag in _CHARACTERS_BY_TAG:
            self._paragraph_stack[-1].append(_CHARACTERS_BY_TAG[tag])
        elif tag == "Fallback":
            self._fallback_depth += 1
        elif tag == "altChunk":
            self._add_embedded_file(_get_attribute(attributes, "id"))
        elif tag == "style":
            self._current_style_id = _get_attribute(attributes, "styleId")
        elif tag == "name":
            self._style_names_by_id[self._current_style_id] = _get_attribute(attributes, "val")
        elif tag == "pStyle":
            self._heading_level = self._get_heading_level(_get_attribute(attributes, "val"))
        elif tag == "Relationship" and _get_attribute(attributes, "Type").endswith("/hyperlink"):
            self._add_link(_get_attribute(attributes, "Target"))

    def handle_characters(self, text: str) -> None:
        if self._is_in_text:
            self._paragraph_stack[-1].append(text)

    def end_element(self, name: str) -> None:
        tag = strip_namespace_prefix(name)
        self._is_in_text = False
        if tag == "Fallback":
            self._fallback_depth -= 1
        elif tag in _PARAGRAPH_TAGS:
            self._add_paragraph("".join(self._paragraph_stack.pop()))

    def _get_heading_level(self, style_id: str) -> int:
        """Return the heading level of a paragraph style: 1 for the title style, and 0 for body text."""
        style_name = self._style_names_by_id.get(style_id, style_id)
        match = _HEADING_STYLE_NAME.fullmatch(style_name)
        return int(match[1] or 1) if match else 0

    def _add_paragraph(self, text: str) -> None:
        blocks = to_text_blocks([text])
        if blocks and self._heading_level:
            self.document.heading_levels[len(self.document.blocks)] = self._heading_level
            if self._heading_level == 1 and not self.document.title:
                self.document.title = blocks[0]
        self.document.blocks += blocks
        self._heading_level = 0

    def _add_link(self, target: str) -> None:
        if url := resolve_link(self._base_url, target):
            self.document.links.append(url)

    def _add_embedded_file(self, relationship_id: str) -> None:
        """Append the file that an altChunk element includes: HTML, MHTML, RTF, text or another Word document."""
        part_name = self._package.find_related_parts(_MAIN_PART).get(relationship_id)
        if not part_name:
            return
        embedded_document = self._read_embedded(part_name, self._package.read_part(part_name))
        if not self.document.title:
            self.document.title = embedded_document.get_opening_heading()
        self.document.extend(embedded_document)


def _get_attribute(attributes: dict[str, str], local_name: str) -> str:
    """Return the attribute `local_name` with any namespace prefix, or an empty string."""
    for name, value in attributes.items():
        if strip_namespace_prefix(name) == local_name:
            return value
    return ""
