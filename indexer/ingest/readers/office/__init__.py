"""The readers for office files and e-books. `read_office` chooses among them.

The anydoc library reads doc and RTF, and calamine reads the cells of Excel workbooks. anydoc does not mark slide
boundaries and omits headers, footers and comments, so ppt and the zipped XML formats have their own parsers here.
"""

import io
import zipfile

from indexer.errors import ParseError
from indexer.ingest import reasons
from indexer.ingest.readers.document import OLE_SIGNATURE, Document
from indexer.ingest.readers.media_types import ZIP_SIGNATURE
from indexer.ingest.readers.office.anydoc_adapter import read_with_anydoc
from indexer.ingest.readers.office.compound_file import read_compound_file
from indexer.ingest.readers.office.docx import EmbeddedReader, read_docx
from indexer.ingest.readers.office.epub import read_epub
from indexer.ingest.readers.office.opendocument import read_opendocument, read_opendocument_package
from indexer.ingest.readers.office.package import Package
from indexer.ingest.readers.office.pptx import read_pptx
from indexer.ingest.readers.office.rtf import read_rtf
from indexer.ingest.readers.office.workbook import read_workbook

# An encrypted Office Open XML file is an OLE compound file with a stream of this name.
_ENCRYPTED_STREAM_NAME = "EncryptedPackage".encode("utf-16-le")
_OPENDOCUMENT_KINDS = ("odt", "ods", "odp", "odg")


def read_office(data: bytes, kind: str, base_url: str, read_embedded: EmbeddedReader) -> Document:
    """Read an office file or an e-book. `read_embedded` reads a file of any format that a Word document embeds.

    The content takes precedence over `kind`, since a docx file is often named .doc, and vice versa.
    """
    if data.startswith(ZIP_SIGNATURE):
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                return _read_package(Package(archive), data, kind, base_url, read_embedded)
        except zipfile.BadZipFile as error:
            raise ParseError(f"a damaged {kind} file") from error
    if _ENCRYPTED_STREAM_NAME in data:
        return Document(skip_reason=reasons.PASSWORD_REQUIRED)
    if kind in _OPENDOCUMENT_KINDS:
        return read_opendocument([io.BytesIO(data)])  # flat OpenDocument, which is a single XML file
    if data.startswith(OLE_SIGNATURE):
        return read_compound_file(data, kind)
    return read_rtf(data, kind)


def _read_package(package: Package, data: bytes, kind: str, base_url: str, read_embedded: EmbeddedReader) -> Document:
    """Read a zipped format, which is identified by the names of its parts. `data` is the whole zip file."""
    if package.find_parts(r"word/\w+\.xml"):
        document = read_docx(package, base_url, read_embedded)
    elif package.find_parts(r"ppt/presentation\.xml"):
        document = read_pptx(package)
    elif package.find_parts(r"(content|styles)\.xml") and kind != "epub":
        return read_opendocument_package(package)  # which reads its own properties
    elif package.find_parts(r"xl/workbook\.(xml|bin)"):
        document = read_workbook(data, kind, package)
    elif package.find_parts(r".*\.opf"):
        document = read_epub(package, base_url)
    else:
        document = read_with_anydoc(data, kind)
    package.read_properties(document)
    return document
