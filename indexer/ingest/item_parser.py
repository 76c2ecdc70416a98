"""Parses a source's `Item` into the `Entry` that the store saves. This code runs in worker processes."""

import re
from pathlib import Path
from urllib.parse import unquote

from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from indexer import limits
from indexer.analysis import languages
from indexer.analysis.analyzer import to_single_line, to_text_blocks
from indexer.compression import compress
from indexer.errors import ParseError
from indexer.ingest import reasons
from indexer.ingest.crawler.fingerprints import compute_content_fingerprint
from indexer.ingest.readers import PARSER_VERSION, media_types
from indexer.ingest.readers.directives import apply_refresh_directive, apply_robots_directives
from indexer.ingest.readers.document import BlockRegion, Document
from indexer.ingest.readers.inferred_dates import infer_date
from indexer.ingest.reasons import Problem, SkipReason, get_reason
from indexer.ingest.sources.source import Item
from indexer.ingest.store.entries import Entry
from indexer.ingest.store.parsed_document import Outline, ParsedText, decode_parsed, encode_parsed

MAX_DESCRIPTION_LENGTH = 1000
# Language detection samples the longest of a document's first blocks, since menus and table cells are poor evidence.
_LANGUAGE_CANDIDATE_BLOCKS = 200
_LANGUAGE_SAMPLE_BLOCKS = 20


def create_empty_entry(item: Item) -> Entry:
    """Return an entry with the metadata of `item` and no content."""
    return Entry(
        item.key,
        item.change_token,
        item.origin,
        item.address,
        item.media_type,
        redirect=item.redirect,
        problem=item.problem,
        failed=item.failed,
        parser_version=PARSER_VERSION,
        robots=item.robots,
        refresh=item.refresh,
        modified=item.modified,
        provenance=item.provenance,
    )


def parse_item(item: Item) -> Entry:
    """Load and parse `item`. An I/O or parse error becomes the `problem` of the returned entry."""
    entry = create_empty_entry(item)
    if item.problem or not item.address:  # a container has no address, and no content of its own
        return entry
    try:
        entry.problem = _check_readable(item)
        if entry.problem:
            return entry
        data = Path(item.path).read_bytes() if item.path else item.data
    except OSError as error:
        entry.change_token = ""
        entry.problem = Problem.from_os_error(error)
        entry.failed = True
        return entry
    entry.media_type = _get_media_type(item)

    document = _parse_document(item, data, entry)
    _set_index_status(entry, document)
    _set_parsed_content(entry, document)
    if get_reason(document.skip_reason) is SkipReason.NOINDEX:
        title = document.title[: limits.MAX_TITLE_LENGTH]
        entry.content_fingerprint = compute_content_fingerprint(entry.key, title, document.blocks)
    if document.skip_reason and document.skip_reason.reason in reasons.WITHDRAWAL_REASONS:
        return strip_entry_content(entry, document.skip_reason)
    return replace(entry, digest=xxh3_128_hexdigest(data), body=compress(data))


def strip_entry_content(entry: Entry, problem: Problem) -> Entry:
    """Return a copy of `entry` that has no text or body, and is not indexed because of `problem`.

    Its links are retained, since they may be the only path to other pages.
    """
    outline = decode_parsed(entry.outline, Outline)
    return replace(
        entry,
        indexed=False,
        problem=problem,
        failed=False,
        digest="",
        body=b"",
        outline=encode_parsed(Outline(links=outline.links, nofollow_links=outline.nofollow_links)),
        text=encode_parsed(ParsedText([])),
    )


def _get_media_type(item: Item) -> str:
    """Return the media type of `item`. That of an untyped item in memory is detected from its first bytes."""
    if item.media_type or item.path:
        return item.media_type
    return media_types.detect_media_type_by_signature(item.data[: media_types.SNIFF_BYTES])


def _check_readable(item: Item) -> Problem | None:
    """Return a problem if the format or size of `item` is unsupported. Raise OSError if its file cannot be opened."""
    if item.path:
        Path(item.path).open("rb").close()  # first, so that an I/O error is reported whatever the format
    kind = media_types.get_kind(_get_media_type(item))
    if not kind:
        return reasons.UNKNOWN_FORMAT
    if kind in media_types.IMAGE_KINDS and not item.ocr:
        return reasons.IMAGE_NEEDS_OCR
    if item.path and Path(item.path).stat().st_size > limits.MAX_FILE_BYTES:
        return Problem.from_size_limit(limits.MAX_FILE_BYTES)
    return None


def _parse_document(item: Item, data: bytes, entry: Entry) -> Document:
    """Return the document in `data`, with the headers of `item` applied.

    Set `entry.failed` if parsing fails, and add any encoding other than UTF-8 to `entry.media_type`.
    """
    # The readers are slow to import, and only workers need them.
    from indexer.ingest.readers.charsets import UTF_8, set_charset
    from indexer.ingest.readers.dispatch import read_document

    try:
        document = read_document(data, entry.media_type, item.address, ocr=item.ocr)
    except MemoryError:
        raise
    except ParseError as error:
        document = Document(skip_reason=Problem.from_parse_error(error))
        entry.failed = True
    except Exception as error:  # the format libraries raise arbitrary exception types on a corrupt file
        document = Document(skip_reason=Problem.from_corruption(type(error).__name__))
        entry.failed = True
    if document.encoding not in ("", UTF_8):
        entry.media_type = set_charset(entry.media_type, document.encoding)
    apply_refresh_directive(item.refresh, item.address, document)
    apply_robots_directives(item.robots, document)
    if media_types.get_kind(entry.media_type) not in ("record", *media_types.MESSAGE_KINDS):
        infer_date(document, item.address, item.date_order)
    return document


def _set_index_status(entry: Entry, document: Document) -> None:
    """Set `entry.indexed`, `entry.problem` and `entry.redirect` from `document`."""
    if document.redirect and document.redirect != entry.address:
        entry.redirect = document.redirect
        entry.problem = Problem(SkipReason.REDIRECT, "only redirects to another page")
    elif document.skip_reason:
        entry.problem = document.skip_reason
    elif not (document.title or document.blocks):
        entry.problem = reasons.NO_TEXT
    else:
        entry.indexed = True
        entry.problem = document.warning


def _set_parsed_content(entry: Entry, document: Document) -> None:
    """Set `entry.outline` and `entry.text` from `document`, which may gain blocks and a `lang` field."""
    title = document.title[: limits.MAX_TITLE_LENGTH]
    if title != document.title:
        _append_title_to_text(document)
    if not title:
        title = _get_fallback_title(entry)
    language = _determine_language(document)
    declared_language = languages.to_language_code(document.language)  # may be one that has no stemmer
    if "lang" not in document.fields and (language or re.fullmatch("[a-z]{2}", declared_language)):
        document.add_field("lang", [language or declared_language])
    outline = replace(
        Outline.from_blocks(title, document.blocks),
        language=language,
        description=to_single_line(document.description[:MAX_DESCRIPTION_LENGTH]),
        date=document.date,
        fields=document.fields,
        identifier=document.identifier,
        canonical=document.canonical,
        parent=document.parent,
        links=document.links,
        nofollow_links=document.nofollow_links,
        link_texts=document.link_texts,
        link_text_bytes=document.link_text_bytes,
        block_regions=document.block_regions,
        no_archive=document.no_archive,
    )
    text = ParsedText(
        blocks=document.blocks,
        anchors=document.anchors,
        heading_levels=document.heading_levels,
        section_ends=document.section_ends,
        aside_count=document.aside_count,
    )
    entry.outline = encode_parsed(outline)
    entry.text = encode_parsed(text)


def _append_title_to_text(document: Document) -> None:
    """Append the full title to the blocks of `document`, so that the words past the truncation are searchable."""
    title_blocks = to_text_blocks([document.title])
    document.blocks += title_blocks
    if document.aside_count:  # asides are counted from the last block
        document.aside_count += len(title_blocks)
    if document.block_regions:
        document.block_regions += bytes([BlockRegion.MAIN] * len(title_blocks))


def _get_fallback_title(entry: Entry) -> str:
    """Return the title for a document that has none: its file name's stem, except for records, HTML and mail."""
    if media_types.get_kind(entry.media_type) in ("record", "html"):
        return ""
    if entry.media_type == media_types.MESSAGE:
        return "(no subject)"
    filename = unquote(entry.address.partition("?")[0].rpartition("/")[2])
    stem = filename.rpartition(".")[0]
    return to_single_line(stem or filename)


def _determine_language(document: Document) -> str:
    """Return the declared language of `document` if it has a stemmer, and otherwise the detected language."""
    from indexer.analysis.language_detection import LANGUAGE_SAMPLE_LENGTH, detect_text_language

    declared_language = languages.to_language_code(document.language)
    if declared_language in languages.SNOWBALL_STEMMERS:
        return declared_language
    longest_blocks = sorted(document.blocks[:_LANGUAGE_CANDIDATE_BLOCKS], key=len, reverse=True)
    samples = [*longest_blocks[:_LANGUAGE_SAMPLE_BLOCKS], document.title]
    return detect_text_language(" ".join(sample[:LANGUAGE_SAMPLE_LENGTH] for sample in samples))
