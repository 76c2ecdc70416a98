"""Aliases: additional index terms, such as `wifi` for Wi-Fi, `25000` for 25,000, and symbols such as `->`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from indexer.analysis.analyzer import normalize_token

_OPERATORS = r"\-+*/<>=~!@#%^&|?:"
_PICTOGRAPHS = "\u2190-\u22ff\u2600-\u27bf\U0001f300-\U0001faff"  # arrows, mathematical symbols and emoji
# One pictograph, or a run of two to four operator characters. It starts with a single character class, which `re`
# scans for quickly.
SYMBOL_PATTERN = re.compile(
    rf"[{_OPERATORS}{_PICTOGRAPHS}]"
    rf"(?:(?<=[{_PICTOGRAPHS}])|(?<![{_OPERATORS}].)[{_OPERATORS}]{{1,3}}(?![{_OPERATORS}]))"
)
_ALIASED_WORD = re.compile(
    r"""\b (?=[^\W_]++ (?:[-‐‑.’',\u202f]\w | (?<=[A-Z\d]s)))  # rejects nearly every word early
    (?<![\w./-]) (?:
        (?P<amount> \d{1,3}(?:[,'\u202f]\d{3})+\.\d+ )      # 1,722.50
      | (?P<joined>
            (?=[^\W_]{1,12}+[-‐‑.’',\u202f]\w) (?:
                \d{1,3}(?:[,.'\u202f]\d{3})+(?!\.?\d)       # 25,000
              | [^\W\d_]{1,4}[-‐‑][^\W\d_]{2,12}            # e-mail
              | [^\W\d_]{5,12}[-‐‑][^\W\d_]{2,4}            # start-up
              | [A-Z][A-Za-z]{,8}[-‐‑]\d{1,3}               # COVID-19
              | [A-Za-z](?:\.[A-Za-z])+                     # U.S.A.
              | [A-Z][A-Za-z]+\.(?:[a-z]{2}|[A-Z]{2,3})     # Node.js
              | [A-Z][’'][A-Z][^\W\d_]+                     # O’Connor
            )
        )
      | (?P<grouped> \d{2,5}(?:\.\d{2,5})+\.\d{4} )         # 555.010.4477
      | (?P<acronym> [A-Z][A-Z\d]+ )s                        # GPUs and PDFs, which the stemmer does not change
    ) (?![\w/]|[-.]\w)""",
    re.VERBOSE,
)
_NON_WORD_CHARACTER = re.compile(r"\W")


class Alias(NamedTuple):
    """An additional token for the characters `text[start:end]`."""

    start: int
    end: int
    normalized_token: str  # not stemmed


def find_aliases(text: str) -> Iterator[Alias]:
    """Yield the aliases of the words in `text`, and then its symbols."""
    for match in _ALIASED_WORD.finditer(text):
        start, end = match.span()
        if match["grouped"]:
            for digit_group in match["grouped"].split("."):
                yield Alias(start, end, digit_group)
        elif match["amount"]:
            integer_part, _, fractional_part = match["amount"].partition(".")
            digits = _NON_WORD_CHARACTER.sub("", integer_part)
            yield Alias(start, end, normalize_token(f"{digits}.{fractional_part}"))
        else:
            word = match["joined"] or match["acronym"]
            yield Alias(start, end, normalize_token(_NON_WORD_CHARACTER.sub("", word)))
    for match in SYMBOL_PATTERN.finditer(text):
        yield Alias(match.start(), match.end(), match[0])
