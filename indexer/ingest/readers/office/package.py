"""Access to the zip container of Office Open XML, OpenDocument and EPUB files."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, fromstring

from indexer import limits
from indexer.errors import ParseError
from indexer.ingest.readers.charsets import decode_bytes
from indexer.ingest.readers.document import Document
from indexer.ingest.readers.text_formats import get_local_name, resolve_html_entities

_PARAGRAPH_TAGS = ("p", "text", "strRef")  # a DrawingML paragraph, a comment, and the labels of a chart
_SEPARATOR_TAGS = ("br", "pt")  # a line break, and a data point of a chart
_FORMULA_TAG = "f"


class Package:
    """A zip file whose members, called *parts*, make up one document. It limits the total size of the opened parts."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._unpacked_bytes = 0

    def find_parts(self, pattern: str) -> list[str]:
        """Return the sorted names of the parts that fully match the regular expression `pattern`."""
        return sorted(filter(re.compile(pattern).fullmatch, self._archive.namelist()))

    def has_part(self, name: str) -> bool:
        """Return whether the part `name` exists."""
        return name in self._archive.NameToInfo

    def open_part(self, name: str) -> IO[bytes]:
        """Open the part `name`. Raise ParseError if the parts opened so far exceed `limits.MAX_UNPACKED_BYTES`."""
        self._unpacked_bytes += self._archive.getinfo(name).file_size
        if self._unpacked_bytes > limits.MAX_UNPACKED_BYTES:
            raise ParseError(f"{limits.describe_size_limit(limits.MAX_UNPACKED_BYTES)} once unpacked")
        return self._archive.open(name)

    def read_part(self, name: str) -> bytes:
        """Return the content of the part `name`."""
        with self.open_part(name) as part:
            return part.read()

    def parse_part(self, name: str) -> Element:
        """Return the root element of the XML part `name`. The OPF file of an EPUB may use HTML entities."""
        data = self.read_part(name)
        if name.endswith(".opf"):
            return fromstring(resolve_html_entities(decode_bytes(data).lstrip()))
        return fromstring(data)

    def find_related_parts(self, name: str) -> dict[str, str]:
        """Return the names of the existing parts that the part `name` refers to, by relationship ID."""
        directory, filename = posixpath.split(name)
        paths_by_id = {}
        for relationships_part in self.find_parts(re.escape(f"{directory}/_rels/{filename}.rels")):
            for relationship in self.parse_part(relationships_part):
                path = posixpath.join(directory, relationship.get("Target", ""))
                paths_by_id[relationship.get("Id", "")] = posixpath.normpath(path).lstrip("/")
        return {relationship_id: path for relationship_id, path in paths_by_id.items() if self.has_part(path)}

    def iter_part_paragraphs(self, name: str) -> Iterator[str]:
        """Return an iterator over the paragraphs of the part `name`, which holds comments, notes or drawings."""
        return iter_paragraphs(self.parse_part(name))

    def read_properties(self, document: Document) -> None:
        """Set the properties of `document` from the Dublin Core metadata of Office Open XML or EPUB."""
        for part_name in self.find_parts(r"docProps/core\.xml|.*\.opf"):
            root = self.parse_part(part_name)
            subtitles = root.findall(".//{*}title")[1:]
            for element in root.iter():
                if element in subtitles:
                    continue
                property_name = get_local_name(element)
                if property_name == "subject" and part_name.endswith(".opf"):
                    property_name = "keywords"
                document.set_property(property_name, element.text or "")


def get_relationship_id(element: Element) -> str:
    """Return the attribute `r:id`, whose namespace differs between Transitional and Strict Open XML."""
    for name, value in element.items():
        if name.endswith("relationships}id"):
            return value
    return ""


def iter_paragraphs(root: Element) -> Iterator[str]:
    """Yield the text of each paragraph, comment and list of chart labels under the Office Open XML element `root`."""
    for element in root.iter():
        if get_local_name(element) in _PARAGRAPH_TAGS:
            yield _get_paragraph_text(element)


def _get_paragraph_text(paragraph: Element) -> str:
    fragments = []
    for element in paragraph.iter():
        tag = get_local_name(element)
        if tag in _SEPARATOR_TAGS:
            fragments.append(" ")
        elif tag != _FORMULA_TAG:
            fragments.append(element.text or "")
    return "".join(fragments)
