"""Tags for page text with the syntax of a query's exclusion operator, such as `-la` or `NOT NULL`."""

import re

from indexer.analysis.analyzer import normalize_token

MAX_OPERAND_LENGTH = 40  # characters
# Each alternative starts with a fixed character, which `re` scans for quickly.
_EXCLUSION = re.compile(
    rf"""(?: [-−–] (?<! [^\s(\[{{"'`‘“,=|/:] . ) | N (?<! \w. ) OT \s ) (\w{{1,{MAX_OPERAND_LENGTH}}})""", re.VERBOSE
)


def make_literal_tag(operator: str, operand: str) -> str:
    """Return the tag of the pages that have `operator`, which is "-" or "NOT", before the word `operand`."""
    return f"literal:{operator} {normalize_token(operand[:MAX_OPERAND_LENGTH])}"


def find_literal_tags(text: str) -> set[str]:
    """Return the tag of every `-word` and `NOT word` in `text`."""
    tags = set()
    for match in _EXCLUSION.finditer(text):
        operator = "NOT" if match[0].startswith("NOT") else "-"
        tags.add(make_literal_tag(operator, match[1]))
    return tags
