"""Event-based XML parsing for large parts, since an element tree takes about forty times the size of its XML."""

from typing import IO, Protocol
from xml.parsers import expat


class XmlHandler(Protocol):
    """The receiver of parser events. Element and attribute names keep their namespace prefixes, as in `text:p`."""

    def start_element(self, name: str, attributes: dict[str, str]) -> None:
        """Handle the start tag of the element `name`."""

    def handle_characters(self, text: str) -> None:
        """Handle character data in the innermost open element."""

    def end_element(self, name: str) -> None:
        """Handle the end tag of the element `name`."""


def parse_xml_stream(part: IO[bytes], handler: XmlHandler) -> None:
    """Parse `part`, passing each event to `handler`, and then close `part`."""
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = handler.start_element
    parser.EndElementHandler = handler.end_element
    parser.CharacterDataHandler = handler.handle_characters
    with part:
        parser.ParseFile(part)


def strip_namespace_prefix(name: str) -> str:
    """Return an element or attribute name without its namespace prefix."""
    return name.rpartition(":")[2]
