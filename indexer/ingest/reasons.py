"""`Problem`, which explains why a document is skipped or has a warning, and its category, `SkipReason`.

Code branches on `SkipReason`, never on a message.
"""

from enum import StrEnum

from msgspec import Struct

from indexer import limits
from indexer.errors import ParseError

# This file marks a directory as an index, so that it is never ingested as part of a source.
INDEX_MARKER_FILENAME = "MICROGOOGLE"


class SkipReason(StrEnum):
    """The category of a `Problem`. The values are stored in the page store, so they must not change."""

    NOINDEX = "noindex"
    ROBOTS_TXT = "robots_txt"
    ENCRYPTED = "encrypted"
    EXCLUDED = "excluded"
    NOT_INCLUDED = "not_included"
    DELETED = "deleted"
    HIDDEN_FILE = "hidden_file"
    UNSUPPORTED = "unsupported"
    UNREADABLE = "unreadable"
    NO_TEXT = "no_text"
    NEEDS_OCR = "needs_ocr"
    OVER_LIMIT = "over_limit"
    HTTP_ERROR = "http_error"
    NOT_MODIFIED = "not_modified"
    FETCH_FAILED = "fetch_failed"
    REDIRECT = "redirect"
    SOFT_404 = "soft_404"
    CRAWLER_TRAP = "crawler_trap"
    # These are warnings: the document was still read.
    AMBIGUOUS = "ambiguous"
    PARTIAL = "partial"
    PARTIAL_NEEDS_OCR = "partial_needs_ocr"


# Deliberate actions of a page's owner. They take effect even when the rest of an update is rejected as an outage.
WITHDRAWAL_REASONS = frozenset(
    (
        SkipReason.NOINDEX,
        SkipReason.ROBOTS_TXT,
        SkipReason.ENCRYPTED,
        SkipReason.EXCLUDED,
        SkipReason.NOT_INCLUDED,
        SkipReason.DELETED,
    )
)
PATTERN_REASONS = frozenset((SkipReason.EXCLUDED, SkipReason.NOT_INCLUDED))
PARTIAL_REASONS = frozenset((SkipReason.PARTIAL, SkipReason.PARTIAL_NEEDS_OCR))
WARNING_REASONS = PARTIAL_REASONS | {SkipReason.AMBIGUOUS}
OCR_REASONS = frozenset((SkipReason.NEEDS_OCR, SkipReason.PARTIAL_NEEDS_OCR))


class Problem(Struct, frozen=True, omit_defaults=True, gc=False):
    """A reason with its message. Field names are stored in the page store.

    `summary` contains no path or URL, so problems can be grouped by it and it can be shown to visitors.
    `detail` continues the message with specifics, as in "(line 3)".
    """

    reason: SkipReason
    summary: str
    detail: str = ""
    http_status: int = 0

    def __str__(self) -> str:
        return f"{self.summary} {self.detail}".rstrip()

    @classmethod
    def from_parse_error(cls, error: ParseError) -> "Problem":
        """Return the problem for a document that a reader rejected with `error`."""
        return cls(SkipReason.UNREADABLE, error.public_message, error.detail)

    @classmethod
    def from_os_error(cls, error: OSError) -> "Problem":
        """Return the problem for a file whose reading raised `error`."""
        return cls(SkipReason.UNREADABLE, f"cannot be read: {error.strerror}")

    @classmethod
    def from_corruption(cls, cause: object) -> "Problem":
        """Return the problem for a corrupt file, with `cause` as its detail."""
        return cls(SkipReason.UNREADABLE, "a damaged file", f"({cause})")

    @classmethod
    def from_size_limit(cls, max_bytes: int) -> "Problem":
        """Return the problem for a document that is larger than `max_bytes`."""
        return cls(SkipReason.OVER_LIMIT, limits.describe_size_limit(max_bytes))

    @classmethod
    def from_http_status(cls, http_status: int) -> "Problem":
        """Return the problem for an error response with `http_status`."""
        return cls(SkipReason.HTTP_ERROR, f"HTTP {http_status}", http_status=http_status)

    @classmethod
    def from_ambiguity(cls, explanation: str) -> "Problem":
        """Return the warning for a document that has several interpretations, as `explanation` describes."""
        return cls(SkipReason.AMBIGUOUS, "read, but", explanation)


def get_reason(problem: Problem | None) -> SkipReason | None:
    """Return the reason of `problem`, or None if there is no problem."""
    return problem.reason if problem else None


NOINDEX = Problem(SkipReason.NOINDEX, "marked noindex")
BLOCKED_BY_ROBOTS_TXT = Problem(SkipReason.ROBOTS_TXT, "blocked by robots.txt")
PASSWORD_REQUIRED = Problem(SkipReason.ENCRYPTED, "needs a password")
EXCLUDED = Problem(SkipReason.EXCLUDED, "matches --exclude")
NOT_INCLUDED = Problem(SkipReason.NOT_INCLUDED, "does not match --include")
DELETED = Problem(SkipReason.DELETED, "a deleted message")
HIDDEN_FILE = Problem(SkipReason.HIDDEN_FILE, "hidden")
NO_TEXT = Problem(SkipReason.NO_TEXT, "has no text")
SOFT_404 = Problem(SkipReason.SOFT_404, 'the site\'s "not found" page')
TOO_MANY_REDIRECTS = Problem(SkipReason.REDIRECT, f"more than {limits.MAX_REDIRECTS} redirects")
UNKNOWN_FORMAT = Problem(SkipReason.UNSUPPORTED, "not a format that can be read")
SCAN_NEEDS_OCR = Problem(SkipReason.NEEDS_OCR, "a scan, or a PDF whose text is only drawn; --ocr reads it")
IMAGE_NEEDS_OCR = Problem(SkipReason.NEEDS_OCR, "an image; --ocr reads any text in it")
PARTIAL_SUMMARY = "read in part"
