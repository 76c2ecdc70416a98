"""The readers for simple text formats: plain text, subtitles, records, reStructuredText and generic XML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from html import unescape
from html.entities import html5
from xml.etree.ElementTree import Element, XMLParser
from xml.etree.ElementTree import ParseError as XmlSyntaxError

from indexer.analysis.analyzer import split_passages, to_single_line, to_text_blocks
from indexer.errors import ParseError
from indexer.ingest.readers.document import MAX_HEADING_LEVEL, Document, Record
from indexer.ingest.reasons import Problem, SkipReason
from indexer.models import FIELDS_ANCHOR

# A text with more lines is split into fixed-size passages, since an object for each paragraph would take many times
# the size of the text.
MAX_LINE_COUNT = 200_000
PASSAGE_LENGTH = 1000  # characters


@dataclass(frozen=True)
class TextConfig:
    """The thresholds of the heuristics that find titles, properties and prose in text formats."""

    # How many characters at the start of a text are searched for a title or for reStructuredText fields.
    metadata_search_length: int = 2000
    # A first line directly above a paragraph is a headline if the next line is more than this many times as long.
    headline_length_ratio: int = 2
    # A field value of a record is prose, and not an aside, if it has at least this many words or this many bytes.
    min_prose_words: int = 6
    min_prose_bytes: int = 61
    # XML elements such as <author> are properties only while the document has fewer blocks than this.
    xml_metadata_block_count: int = 20


TEXT_CONFIG = TextConfig()

_PARAGRAPH_BREAK = re.compile(r"(?>\r\n?|\n)\s*[\r\n]")
_LINE_BREAK = re.compile(r"[\r\n]+")
# The title markup of AsciiDoc, Org and LaTeX.
_DECLARED_TITLE = re.compile(
    r"\A= +(?P<adoc>\w.*)|^#\+title: *(?P<org>\w.*)|^\\title\{(?P<tex>[^{}\\]+)\}", re.IGNORECASE | re.MULTILINE
)
# A short line that has words and is not a sentence, a salutation, a labeled value or a line of code.
_HEADLINE = re.compile(
    r"(?!(?:Dear|Hi|Hello|import|from|package)\b|.*(?:\b[Dd]ate:|://|[=<>{};\\]))"
    r"""(?=.*[^\W\d]{3})["'“‘£$€]?\w.{1,120}(?<![.,:。])"""
)
_SUBTITLE_VOICE_TAG = re.compile(r"<v[\w.]* ([^<>]+)>")
_SUBTITLE_STYLING = re.compile(r"</?[a-z\d][^<>]*>|\{\\[^{}]*\}")
_RST_HEADING = re.compile(
    r"""^(?:(?P<overline>[-=~^"'`#*+:._])(?P=overline){2,}[ \t]*\n)?"""
    r"(?P<text> *\S.*)\n"
    r"""(?P<underline>[-=~^"'`#*+:._])(?P=underline){2,}[ \t]*$""",
    re.MULTILINE,
)
_RST_FIELD = re.compile(r"^:(authors?|date|tags):[ \t]+(.+)", re.IGNORECASE | re.MULTILINE)
_RST_MARKUP = re.compile(r"^[ \t]*\.\. (?:[\w:-]+::|_[^\n:]+:$)|:[\w:-]+:(?=`)|`+_{0,2}|\*\*", re.MULTILINE)
_XML_ENTITY = re.compile(r"&([A-Za-z_][\w.-]*);")
_XML_PREDEFINED_ENTITIES = ("lt", "gt", "amp", "quot", "apos")
_SITEMAP_ROOT_NAMES = ("urlset", "sitemapindex")


def split_paragraphs(text: str, separator: re.Pattern[str] = _PARAGRAPH_BREAK) -> list[str]:
    """Return the blocks of `text`, split at `separator`, which by default is a blank line."""
    line_count = max(text.count("\n"), text.count("\r"))
    if line_count > MAX_LINE_COUNT:
        return to_text_blocks(split_passages(text, PASSAGE_LENGTH))
    return to_text_blocks(separator.split(text))


def read_text(text: str) -> Document:
    """Read plain text, with a block for each paragraph."""
    return Document(_find_title(text), split_paragraphs(text))


def _find_title(text: str) -> str:
    """Return the title that the markup of `text` declares, or its first line if that looks like a headline."""
    prefix = text[: TEXT_CONFIG.metadata_search_length].lstrip()
    if match := _DECLARED_TITLE.search(prefix):
        return to_single_line(match["adoc"] or match["org"] or match["tex"])
    first_line, *other_lines = prefix.splitlines() or [""]
    headline = to_single_line(first_line).strip("#=*_ ")
    if not _HEADLINE.fullmatch(headline) or not any(line.strip() for line in other_lines):
        return ""
    second_line = other_lines[0].strip()
    is_blank_or_underline = not second_line.strip("-=~*")
    if is_blank_or_underline:
        return headline
    # In a wrapped paragraph or a list, the second line has about the same length as the first.
    is_much_longer = len(second_line) > TEXT_CONFIG.headline_length_ratio * len(headline)
    return headline if is_much_longer and not second_line[0].islower() else ""


def read_subtitles(text: str) -> Document:
    """Read SubRip or WebVTT as running text, without cue numbers, timestamps and styling."""
    cue_texts = []
    for cue in _PARAGRAPH_BREAK.split(text):
        _, arrow, after_arrow = cue.partition("-->")
        if arrow:
            cue_text = " ".join(after_arrow.splitlines()[1:])  # line 0 is the end timestamp
            cue_text = _SUBTITLE_VOICE_TAG.sub(r"\1: ", cue_text)
            cue_texts.append(unescape(_SUBTITLE_STYLING.sub("", cue_text)))
    blocks = to_text_blocks(split_passages(" ".join(cue_texts), PASSAGE_LENGTH))
    return Document(blocks=blocks or split_paragraphs(text))


def read_record(record: Record) -> Document:
    """Read a table row. Its field values follow its text, and the short ones are asides."""
    document = Document(
        title=to_single_line(record.title),
        blocks=split_paragraphs(record.text, _LINE_BREAK),
        links=record.links,
        date=record.date,
        description=record.keywords,
        identifier=record.id,
    )
    for name, values in record.fields.items():
        document.add_field(name, values)

    field_values: list[str] = []
    for values in document.fields.values():
        field_values.extend(value for value in values if value != document.title)
    if field_values:
        document.anchors[len(document.blocks)] = FIELDS_ANCHOR
    short_values = []
    for value in dict.fromkeys(field_values):
        if _is_prose(value):
            document.blocks.append(value)
        else:
            short_values.append(value)
    document.add_asides(short_values)

    for name in ("lang", "language"):
        if not document.language and record.fields.get(name):
            document.language = record.fields[name][0]
    return document


def _is_prose(value: str) -> bool:
    return len(value.split()) >= TEXT_CONFIG.min_prose_words or len(value.encode()) >= TEXT_CONFIG.min_prose_bytes


def read_restructured_text(text: str) -> Document:
    """Read reStructuredText. Heading levels follow the order in which their adornment styles first appear."""
    document = Document()
    text = re.sub(r"\r\n?", "\n", text)
    for name, value in _RST_FIELD.findall(text, 0, TEXT_CONFIG.metadata_search_length):
        document.set_property(name, value)
    levels_by_style: dict[tuple[str, str], int] = {}
    body_start = 0
    for heading in _RST_HEADING.finditer(text):
        document.blocks += split_paragraphs(_RST_MARKUP.sub("", text[body_start : heading.start()]))
        style = (heading["overline"], heading["underline"])
        level = levels_by_style.setdefault(style, len(levels_by_style) + 1)
        document.add_heading(_RST_MARKUP.sub("", heading["text"]), min(level, MAX_HEADING_LEVEL))
        body_start = heading.end()
    document.blocks += split_paragraphs(_RST_MARKUP.sub("", text[body_start:]))
    document.title = document.get_opening_heading()
    return document


def read_xml(text: str) -> Document:
    """Read XML of any schema. Each outermost element with direct text is a block, and a <title> is a heading."""
    parser = XMLParser()
    try:
        parser.feed(resolve_html_entities(text.lstrip()))
        root = parser.close()
    except XmlSyntaxError as error:
        raise ParseError("not well-formed XML", f"(line {error.position[0]})") from None
    if get_local_name(root) in _SITEMAP_ROOT_NAMES:
        return Document(skip_reason=Problem(SkipReason.UNSUPPORTED, "a sitemap"))

    document = Document()
    for element, depth in _iter_text_elements(root):
        name = get_local_name(element)
        element_text = "".join(element.itertext())
        if name == "title":
            document.add_heading(element_text, min(depth, MAX_HEADING_LEVEL))
            continue
        document.blocks += split_paragraphs(element_text)
        if _is_in_xml_metadata(document):
            document.set_property(name, element_text)
    document.title = document.get_opening_heading()
    if not document.blocks:  # data files often keep all their values in attributes
        document.blocks = to_text_blocks(" ".join(element.attrib.values()) for element in root.iter())
    return document


def _is_in_xml_metadata(document: Document) -> bool:
    """Return whether `document`, as read so far, is short and has no heading other than its first block."""
    if len(document.blocks) >= TEXT_CONFIG.xml_metadata_block_count:
        return False
    return all(block_index == 0 for block_index in document.heading_levels)


def _iter_text_elements(root: Element) -> Iterator[tuple[Element, int]]:
    """Yield `(element, depth)` for each outermost element with direct text, in document order. `root` has depth 1."""
    stack = [(root, 1)]
    while stack:
        element, depth = stack.pop()
        direct_texts = [element.text, *(child.tail for child in element)]
        if any(text and not text.isspace() for text in direct_texts):
            yield element, depth
        else:
            stack += [(child, depth + 1) for child in reversed(element)]


def resolve_html_entities(xml: str) -> str:
    """Return `xml` with entities such as `&iuml;` replaced, since the DTD that defines them is never fetched.

    An unknown entity is replaced by its name.
    """

    def replace_entity(match: re.Match[str]) -> str:
        name = match[1]
        if name in _XML_PREDEFINED_ENTITIES:
            return match[0]
        return html5.get(f"{name};", name).strip("<&")

    return _XML_ENTITY.sub(replace_entity, xml)


def get_local_name(element: Element) -> str:
    """Return the tag of `element` without its namespace."""
    return element.tag.rpartition("}")[2]
