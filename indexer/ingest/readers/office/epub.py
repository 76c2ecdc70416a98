"""The EPUB reader: reads each chapter as HTML."""

import posixpath
from urllib.parse import unquote

from indexer.ingest import reasons
from indexer.ingest.readers.charsets import decode_bytes, detect_html_encoding
from indexer.ingest.readers.document import Document
from indexer.ingest.readers.html import read_html_content
from indexer.ingest.readers.office.package import Package


def read_epub(package: Package, base_url: str) -> Document:
    """Read a book, starting a section at each chapter. A missing chapter marks the document as partial."""
    chapter_paths = _list_chapter_paths(package)
    if _has_encrypted_chapter(package, chapter_paths):
        return Document(skip_reason=reasons.PASSWORD_REQUIRED)
    document = Document()
    missing_paths = []
    for path in chapter_paths:
        if not package.has_part(path):
            missing_paths.append(path)
            continue
        data = package.read_part(path)
        markup = decode_bytes(data, detect_html_encoding(data, ""))
        document.start_section()
        document.extend(read_html_content(markup, base_url))
    if missing_paths:
        document.mark_partial(f"it lacks the chapter {missing_paths[0]}")
    document.title = document.get_opening_heading()
    return document


def _list_chapter_paths(package: Package) -> list[str]:
    """Return the distinct paths of the chapters, in reading order."""
    opf_path = package.find_parts(r".*\.opf")[0]
    opf_directory = posixpath.dirname(opf_path)
    root = package.parse_part(opf_path)
    hrefs_by_id = {item.get("id"): item.get("href", "") for item in root.iterfind("{*}manifest/{*}item")}
    paths = []
    for reference in root.iterfind("{*}spine/{*}itemref"):
        if href := hrefs_by_id.get(reference.get("idref")):
            paths.append(posixpath.normpath(posixpath.join(opf_directory, unquote(href))))
    return list(dict.fromkeys(paths))


def _has_encrypted_chapter(package: Package, chapter_paths: list[str]) -> bool:
    """Return whether any of `chapter_paths` is encrypted. Many readable books encrypt only their fonts."""
    for part_name in package.find_parts(r"META-INF/encryption\.xml"):
        for reference in package.parse_part(part_name).iterfind(".//{*}CipherReference"):
            if unquote(reference.get("URI", "")) in chapter_paths:
                return True
    return False
