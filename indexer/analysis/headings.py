"""Parsing of section headings: their location in the text, their subject, and the identifier that they define."""

import re
from typing import NamedTuple

from indexer.analysis.analyzer import normalize_text
from indexer.models import Section

# As in "9.4. " and "Table 9.45. ".
_HEADING_NUMBER = re.compile(r"(?:\w+ )?(?:[A-Z]|\d+)(?:\.\d+)*\. |\d+(?:\.\d+)+ ")
_SIGNATURE_OR_SUBTITLE_START = re.compile(r"\(|<\w|\[| ?=| [-–—→] |: ")
# The headings at the top of a page share its first section, so the innermost is searched for in this many characters.
_FIRST_HEADING_SEARCH_LENGTH = 600


class HeadingNames(NamedTuple):
    """The normalized queries that name a section. The examples are for `class json.JSONDecoder(*, strict)`."""

    subject: str  # "class json jsondecoder"
    qualified_name: str  # "json jsondecoder"; empty if the heading defines no identifier
    short_name: str  # "jsondecoder"


def find_heading_span(section: Section, *, is_first: bool) -> tuple[int, int]:
    """Return the `(start, end)` of the innermost heading in `section.text`. `is_first` marks a page's first section.

    The span is (0, 0) if the section has no heading, or continues the previous section.
    """
    if not section.headings:
        return 0, 0
    heading = section.headings[-1]
    search_length = _FIRST_HEADING_SEARCH_LENGTH if is_first else len(heading)
    start = section.text.find(heading, 0, search_length)
    if start < 0:
        return 0, 0
    return start, start + len(heading)


def strip_heading_number(heading: str) -> str:
    """Return `heading` without a leading number such as "9.4."."""
    match = _HEADING_NUMBER.match(heading)
    return heading[match.end() :] if match else heading


def extract_heading_subject(heading: str) -> str:
    """Return `heading` without its number, and without a signature or subtitle."""
    return _SIGNATURE_OR_SUBTITLE_START.split(strip_heading_number(heading), maxsplit=1)[0].strip()


def extract_heading_names(heading: str) -> HeadingNames:
    """Return the queries that name the section under `heading`."""
    subject, *signature = _SIGNATURE_OR_SUBTITLE_START.split(strip_heading_number(heading), maxsplit=1)
    last_word = subject.strip().rpartition(" ")[2]
    suffix = last_word[1:]
    is_plain_word = last_word.isalpha() and suffix in (suffix.lower(), suffix.upper())  # not camelCase
    qualified_name = normalize_text(last_word) if signature or not is_plain_word else ""
    return HeadingNames(normalize_text(subject), qualified_name, qualified_name.rpartition(" ")[2])
