"""Reads the records of WARC and WACZ files."""

import contextlib
import gzip
import io
import logging
import zipfile
import zlib
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any

from warcio.archiveiterator import ArchiveIterator
from warcio.bufferedreaders import ChunkedDataReader
from warcio.statusandheaders import StatusAndHeadersParser, StatusAndHeadersParserException

from indexer import limits
from indexer.errors import ParseError
from indexer.ingest.readers import media_types
from indexer.ingest.reasons import Problem, SkipReason
from indexer.ingest.sources.responses import Headers, create_response_item
from indexer.ingest.sources.source import Item

MAX_METHOD_BYTES = 8
MAX_CONTENT_LENGTH_DIGITS = 12
TRUNCATED_RECORD = Problem(SkipReason.UNREADABLE, "its record in the archive is truncated")

_HTTP_HEADER_PARSER = StatusAndHeadersParser(["HTTP/1.0", "HTTP/1.1"], verify=False)
_ZLIB_OR_GZIP_WBITS = zlib.MAX_WBITS | 32

# warcio logs a warning for each irregularity that it recovers from.
logging.getLogger("warcio").setLevel(logging.ERROR)


class WarcRecord:
    """One record of a WARC file. Its content can be read once, and only until the iterator advances.

    Attributes:
        record_type: The WARC-Type, such as "request" or "response".
        warc_headers: The record's own headers, as opposed to the HTTP headers in its content.
    """

    def __init__(self, warcio_record: Any) -> None:
        self.record_type: str = warcio_record.rec_type
        self.warc_headers = Headers(warcio_record.rec_headers.headers)
        self._stream = warcio_record.raw_stream  # Its `limit` is the number of bytes that remain.

    def read_request_method(self) -> str:
        """Return the HTTP method of a request record."""
        return bytes(self._stream.read(MAX_METHOD_BYTES)).partition(b" ")[0].decode("latin-1")

    def read_capture(self, url: str) -> tuple[Item, bool]:
        """Return `(item, is_complete)` for a response or resource record. `is_complete` is false if it is truncated."""
        status, headers, body_start = self._read_http_head(url)
        item = create_response_item(url, status, headers)
        if item.problem:
            return item, True
        if self._stream.limit > limits.MAX_FILE_BYTES:
            return Item(url, problem=Problem.from_size_limit(limits.MAX_FILE_BYTES)), True
        body = body_start + self._stream.read()
        if self._stream.limit > 0:
            return Item(url, problem=TRUNCATED_RECORD, failed=True), False
        if "chunked" in headers["transfer-encoding"].lower():
            body = ChunkedDataReader(io.BytesIO(body)).read()

        content_length = headers["content-length"].strip()[:MAX_CONTENT_LENGTH_DIGITS]
        is_short = content_length.isdecimal() and len(body) < int(content_length)
        is_complete = not self.warc_headers["warc-truncated"] and not is_short
        item.data = _decompress_body(body, headers["content-encoding"].strip().lower())
        if len(item.data) > limits.MAX_RESPONSE_BYTES:
            return Item(url, problem=Problem.from_size_limit(limits.MAX_RESPONSE_BYTES)), True
        return item, is_complete

    def _read_http_head(self, url: str) -> tuple[int, Headers, bytes]:
        """Return the HTTP status, the HTTP headers, and any bytes of the body that were consumed to find them."""
        first_line = self._stream.readline(media_types.SNIFF_BYTES)
        if self.record_type == "resource":
            content_type = self.warc_headers["content-type"]
        elif first_line.startswith(b"HTTP/"):
            head = _HTTP_HEADER_PARSER.parse(self._stream, first_line)
            status_code = head.get_statuscode()
            status = int(status_code) if status_code.isdecimal() else 0
            return status, Headers(head.headers), b""
        else:
            # An HTTP/0.9 server sends the body alone.
            content_type = (
                media_types.detect_media_type_by_suffix(url)
                or media_types.detect_media_type_by_signature(first_line)
                or media_types.HTML
            )
        return HTTPStatus.OK, Headers([("content-type", content_type)]), first_line


@contextlib.contextmanager
def translate_archive_errors() -> Iterator[None]:
    """Convert the exceptions that a truncated or corrupt archive raises to ParseError."""
    try:
        yield
    except (EOFError, StatusAndHeadersParserException, AttributeError) as error:
        # warcio raises AttributeError for a record that ends within its headers.
        raise ParseError("the archive is truncated; its complete records were read") from error
    except (FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # zipfile, gzip and warcio raise many exception types for corrupt data.
        raise ParseError("a damaged archive; any complete records before the damage were read") from error


def iter_warc_records(path: Path) -> Iterator[WarcRecord]:
    """Yield the records of the WARC or WACZ file at `path`."""
    if path.suffix.lower() == ".wacz":
        with zipfile.ZipFile(path) as package:
            for name in sorted(package.namelist()):
                if name.endswith((".warc", ".warc.gz")):
                    with package.open(name) as member:
                        yield from _iter_stream_records(member)
    else:
        with path.open("rb") as file:
            yield from _iter_stream_records(file)


class _GzipStream:
    """A gzip stream that ends where its input is truncated, and then sets `is_truncated`.

    warcio's own decompression neither detects truncation nor reads an archive that was compressed as a whole.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = gzip.GzipFile(fileobj=file)
        self.is_truncated = False

    def read(self, size: int = -1) -> bytes:
        try:
            return self._file.read1(size)
        except EOFError:
            self.is_truncated = True
            return b""

    def tell(self) -> int:
        return self._file.tell()


def _iter_stream_records(file: IO[bytes]) -> Iterator[WarcRecord]:
    """Yield the records in `file`, and raise EOFError after the last complete one if it is truncated."""
    is_gzip = file.read(len(media_types.GZIP_SIGNATURE)) == media_types.GZIP_SIGNATURE
    file.seek(0)
    gzip_stream = _GzipStream(file) if is_gzip else None
    for record in ArchiveIterator(gzip_stream or file, no_record_parse=True):
        if record.length is None or not record.rec_headers.get_header("WARC-Date"):
            raise EOFError
        yield WarcRecord(record)
    if gzip_stream and gzip_stream.is_truncated:
        raise EOFError


def _decompress_body(body: bytes, content_encoding: str) -> bytes:
    """Return `body` decompressed, stopping just past `limits.MAX_RESPONSE_BYTES`. warcio has no such limit."""
    import brotli
    import zstandard

    max_bytes = limits.MAX_RESPONSE_BYTES + 1
    # Some crawlers store a decompressed body, and leave its Content-Encoding header in place.
    with contextlib.suppress(zlib.error, brotli.error, zstandard.ZstdError):
        if body.startswith(media_types.GZIP_SIGNATURE) or content_encoding in ("gzip", "x-gzip", "deflate"):
            return zlib.decompressobj(_ZLIB_OR_GZIP_WBITS).decompress(body, max_bytes)
        if content_encoding == "br":
            return bytes(brotli.Decompressor().process(body, output_buffer_limit=max_bytes))
        if content_encoding == "zstd":
            return zstandard.ZstdDecompressor().stream_reader(body).read(max_bytes)
    return body
