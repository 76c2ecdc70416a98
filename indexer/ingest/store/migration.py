"""Converts entries of store formats 1 and 2, which stored each problem only as an English message.

The messages here are those that releases 1.0 and 2.0 wrote, so they never change.
"""

import re

from indexer.ingest.reasons import Problem, SkipReason

# The first pattern that matches the start of a message gives its reason.
_MESSAGE_PATTERNS = {
    SkipReason.NOINDEX: r"marked noindex",
    SkipReason.ROBOTS_TXT: r"blocked by robots\.txt",
    SkipReason.ENCRYPTED: r"needs a password",
    SkipReason.EXCLUDED: r"matches --exclude",
    SkipReason.NOT_INCLUDED: r"does not match --include",
    SkipReason.HIDDEN_FILE: r"hidden$",
    SkipReason.UNSUPPORTED: r"not a format",
    SkipReason.NO_TEXT: r"has no text",
    SkipReason.AMBIGUOUS: r"read, but ",
    SkipReason.PARTIAL_NEEDS_OCR: r"read in part.*--ocr",
    SkipReason.PARTIAL: r"read in part",
    SkipReason.NEEDS_OCR: r"a scan|an image",
    SkipReason.OVER_LIMIT: r"larger than|too large|beyond --",
    SkipReason.FETCH_FAILED: r"could not be fetched|timed out|the server asked",
    SkipReason.REDIRECT: r"(only )?redirects",
    SkipReason.SOFT_404: r"the site's \"not found\" page",
    SkipReason.CRAWLER_TRAP: r"a crawler trap",
}
_DETAIL_START = re.compile(r",? (?=to https?://|\()|: (?=http)|(?<=fetched): |(?<=^read, but) ")


def migrate_problem(message: str) -> Problem | None:
    """Return the problem that a stored `message` describes, or None if it is empty."""
    if not message:
        return None
    if http_error := re.fullmatch(r"HTTP (\d+)", message):
        return Problem.from_http_status(int(http_error[1]))
    matching_reasons = (reason for reason, pattern in _MESSAGE_PATTERNS.items() if re.match(pattern, message))
    summary, *detail = _DETAIL_START.split(message, maxsplit=1)
    return Problem(next(matching_reasons, SkipReason.UNREADABLE), summary, "".join(detail))
