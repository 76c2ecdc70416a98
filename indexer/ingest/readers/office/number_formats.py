"""Excel number formats, which display a value as `15%`, `$1,722.50` or `00501`. Dates are always ISO 8601."""

import re
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import NamedTuple

# The predefined formats that have digit placeholders, by their IDs in ECMA-376.
BUILT_IN_FORMATS = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    9: "0%",
    10: "0.00%",
    **dict.fromkeys((37, 38), "#,##0;(#,##0)"),
    **dict.fromkeys((39, 40), "#,##0.00;(#,##0.00)"),
}
MAX_SIGNIFICANT_DIGITS = 15  # the precision that a spreadsheet displays

# Quoted text, an escaped character, a currency, any other bracketed code, padding, or a single character.
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^-\]]*)[^\]]*\]|\[[^\]]*\]|[_*].|(?P<code>.)'
)
# The structure of a section, matched against a string with one character for each token.
_SECTION_CODES = re.compile(
    r"(?P<integer>[^.]*[0#?]|[^.]*(?=\.[0#?]))(?:\.(?P<decimals>[0#?]{,10}))?(?P<commas>,*)(?P<suffix>[^0#?]*)"
)
_UNSUPPORTED_CODE = re.compile(r"[dmyhseg/@]", re.IGNORECASE)  # date, time, exponent, General, fraction or text
_CONDITION = re.compile(r"\[[<>=]")
_NEGATIVE_SIGN = re.compile("[-(−]")
_DIGIT_PLACEHOLDERS = ("0", "#", "?")
_DIGIT_MARKER = "\0"  # represents a digit placeholder in `_FormatSection.template`


class _FormatSection(NamedTuple):
    """One of the semicolon-separated sections of a number format."""

    template: str  # the literal text, with _DIGIT_MARKER for each placeholder of the integer part
    suffix: str  # the literal text after the last placeholder
    min_integer_digits: int
    min_decimals: int
    max_decimals: int
    has_thousands_separator: bool
    scale: Decimal  # the factor by which the value is multiplied


def has_digit_placeholder(number_format: str) -> bool:
    """Return whether `number_format` has a section that `format_value` can apply to a number."""
    return any(_parse_format(number_format))


def format_value(value: object, number_format: str = "") -> str:
    """Return the displayed text of a cell. A number with an empty or unsupported `number_format` is shown in full."""
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return str(value)
    unformatted_text = f"{value:.{MAX_SIGNIFICANT_DIGITS}g}"
    sections = _parse_format(number_format)
    uses_negative_section = value < 0 and len(sections) > 1
    section = sections[1] if uses_negative_section else sections[0]
    is_within_precision = abs(value) < 10**MAX_SIGNIFICANT_DIGITS  # false for NaN
    if section is None or not is_within_precision:
        return unformatted_text
    text = _format_number(abs(Decimal(unformatted_text)), section)
    section_shows_sign = uses_negative_section and _NEGATIVE_SIGN.search(section.template + section.suffix)
    return f"-{text}" if value < 0 and not section_shows_sign else text


def _format_number(number: Decimal, section: _FormatSection) -> str:
    """Return the non-negative `number` formatted by `section`."""
    rounded = (number * section.scale).quantize(Decimal(10) ** -section.max_decimals, ROUND_HALF_UP)
    digits, _, decimals = f"{rounded:f}".partition(".")
    digits = f"{int(digits):,}" if section.has_thousands_separator else digits.zfill(section.min_integer_digits)
    decimals = decimals.rstrip("0").ljust(section.min_decimals, "0")
    fraction_text = f".{decimals}" if decimals else ""

    # Digits fill the placeholders from the right, as in (000) 000-0000. The first placeholder takes all that remain.
    prefix, *literals = section.template.split(_DIGIT_MARKER)
    filled_text = ""
    for literal in reversed(literals[1:]):
        filled_text = digits[-1:] + literal + filled_text
        digits = digits[:-1]
    first_literal = literals[0] if literals else ""
    return f"{prefix}{digits}{first_literal}{filled_text}{fraction_text}{section.suffix}".strip()


@lru_cache(1024)
def _parse_format(number_format: str) -> list[_FormatSection | None]:
    """Return the section for positive numbers and, if present, that for negative ones. An unsupported one is None."""
    if _CONDITION.search(number_format):  # the section is chosen by a condition, not by the sign
        return [None]
    tokens_by_section: list[list[re.Match[str]]] = [[]]
    for token in _TOKEN.finditer(number_format):
        if token["code"] == ";":
            tokens_by_section.append([])
        else:
            tokens_by_section[-1].append(token)
    return [_parse_section(tokens) for tokens in tokens_by_section[:2]]


def _parse_section(tokens: list[re.Match[str]]) -> _FormatSection | None:
    """Return None for a section that has no digit placeholder, or is a date, a fraction or scientific notation."""
    codes = "".join(token["code"] or " " for token in tokens)
    match = _SECTION_CODES.fullmatch(codes)
    if match is None or _UNSUPPORTED_CODE.search(codes):
        return None
    decimal_codes = match["decimals"] or ""
    percent_factor = Decimal(100 if "%" in codes else 1)
    thousands_divisor = Decimal(1000) ** len(match["commas"])  # each trailing comma divides by 1,000
    return _FormatSection(
        template="".join(map(_render_token, tokens[: match.end("integer")])),
        suffix="".join(map(_render_token, tokens[match.start("suffix") :])),
        min_integer_digits=match["integer"].count("0"),
        min_decimals=decimal_codes.count("0"),
        max_decimals=len(decimal_codes),
        has_thousands_separator="," in match["integer"],
        scale=percent_factor / thousands_divisor,
    )


def _render_token(token: re.Match[str]) -> str:
    """Return the literal text that `token` displays, or _DIGIT_MARKER for a digit placeholder."""
    if token["code"] in _DIGIT_PLACEHOLDERS:
        return _DIGIT_MARKER
    return token["quoted"] or token["escaped"] or token["currency"] or (token["code"] or "").strip(",")
