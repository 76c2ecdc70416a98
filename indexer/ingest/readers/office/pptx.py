"""The reader for PowerPoint presentations in Office Open XML (pptx)."""

import re
from xml.etree.ElementTree import Element

from indexer.analysis.analyzer import to_text_blocks
from indexer.ingest.readers.document import Document
from indexer.ingest.readers.office.package import Package, get_relationship_id, iter_paragraphs

_PRESENTATION_PART = "ppt/presentation.xml"
_TEXT_PART_NAME = re.compile(r"ppt/(notesSlides/|comments/|charts/chart|diagrams/data)[^/]*\.xml")
_TITLE_PLACEHOLDER_TYPES = ("title", "ctrTitle")


def read_pptx(package: Package) -> Document:
    """Read a presentation, with a section for each slide and its notes, comments, charts and diagrams."""
    document = Document()
    part_names_by_id = package.find_related_parts(_PRESENTATION_PART)
    slide_references = package.parse_part(_PRESENTATION_PART).iterfind("{*}sldIdLst/{*}sldId")
    for slide_number, reference in enumerate(slide_references, 1):
        slide_part_name = part_names_by_id[get_relationship_id(reference)]
        slide = package.parse_part(slide_part_name)
        document.start_slide(slide_number)
        document.add_slide_title(slide_number, _pop_title(slide))
        document.blocks += to_text_blocks(iter_paragraphs(slide))
        for part_name in package.find_related_parts(slide_part_name).values():
            if _TEXT_PART_NAME.fullmatch(part_name):
                document.blocks += to_text_blocks(package.iter_part_paragraphs(part_name))
    return document


def _pop_title(slide: Element) -> str:
    """Return the text of the first non-empty title shape, and remove that text from `slide`."""
    for shape in slide.findall(".//{*}sp"):
        if any(placeholder.get("type") in _TITLE_PLACEHOLDER_TYPES for placeholder in shape.iterfind(".//{*}ph")):
            title = " ".join(iter_paragraphs(shape))
            shape.clear()
            if title:
                return title
    return ""
