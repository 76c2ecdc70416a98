"""Resource limits for ingesting one document. docs/running.md lists them."""

MEGABYTE = 1024 * 1024

MAX_FILE_BYTES = 100 * MEGABYTE
MAX_UNPACKED_BYTES = 200 * MEGABYTE  # the decompressed XML of an office file
MAX_RESPONSE_BYTES = 25 * MEGABYTE
MAX_SITEMAP_BYTES = 50 * MEGABYTE  # the maximum in the sitemap protocol
MAX_PARSER_MEMORY_BYTES = 2048 * MEGABYTE

MAX_ARCHIVE_BYTES = 4096 * MEGABYTE  # all of an archive's members, decompressed
MAX_ARCHIVE_FILES = 200_000
MAX_ARCHIVE_DEPTH = 4

DOCUMENT_TIMEOUT_SECONDS = 60.0
OCR_TIMEOUT_SECONDS = 1800.0

MAX_DISTINCT_TERMS = 8_000_000
MAX_REDIRECTS = 10
MAX_TITLE_LENGTH = 300  # characters
MAX_URL_LENGTH = 8000  # characters


def describe_size_limit(max_bytes: int) -> str:
    """Return the message for a document that is larger than `max_bytes`."""
    return f"larger than the {max_bytes // MEGABYTE} MB limit"
