"""The parser for sitemaps in XML, plain text, RSS or Atom, with or without gzip."""

import contextlib
import io
import zlib
from xml.etree.ElementTree import Element, ParseError, iterparse

from indexer import limits
from indexer.ingest.readers.charsets import decode_bytes
from indexer.ingest.readers.media_types import GZIP_SIGNATURE
from indexer.ingest.readers.text_formats import get_local_name

_GZIP_WBITS = zlib.MAX_WBITS | 16
_ENTRY_TAGS = ("url", "sitemap", "item", "entry")


def parse_sitemap(data: bytes) -> tuple[list[str], list[str]]:
    """Return `(page_urls, sitemap_urls)` as they are written. A corrupt sitemap gives the URLs before the error."""
    page_urls: list[str] = []
    sitemap_urls: list[str] = []
    with contextlib.suppress(ParseError, zlib.error):
        if data.startswith(GZIP_SIGNATURE):
            data = zlib.decompressobj(_GZIP_WBITS).decompress(data, limits.MAX_SITEMAP_BYTES)
        text = decode_bytes(data).strip()
        if not text.startswith("<"):
            return [line.strip() for line in text.splitlines() if line.strip()], []
        for _, element in iterparse(io.StringIO(text)):
            tag = get_local_name(element)
            if tag not in _ENTRY_TAGS:
                continue
            if url := _extract_entry_url(element):
                urls = sitemap_urls if tag == "sitemap" else page_urls
                urls.append(url)
            element.clear()
    return page_urls, sitemap_urls


def _extract_entry_url(entry: Element) -> str:
    """Return the URL in the `loc`, the `link` or the text of `entry`, or an empty string."""
    for element in (*entry.findall("{*}loc"), *entry.findall("{*}link"), entry):
        # An Atom entry also links to its comments and attachments, each with another `rel`.
        if element.get("rel", "alternate") != "alternate":
            continue
        url = (element.get("href") or element.text or "").strip()
        if url:
            return url
    return ""
