"""Repair of the text that PDFium extracts (hyphenation, wrapped lines and accents), and the PDF reader's thresholds."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from indexer.analysis.dictionary import is_dictionary_word


@dataclass(frozen=True)
class PdfConfig:
    """The thresholds of the PDF reader's heuristics. Lengths are in characters."""

    # Text is garbled if more than this fraction of its non-space characters are invalid.
    max_invalid_character_fraction: float = 0.25
    # A line-end hyphen is kept as part of a compound only before a word of at least this length.
    min_compound_part_length: int = 3

    # A scanned page may have this much real text, such as a stamp or a page number.
    max_scan_text_length: int = 80
    # A page that has any text is a scan only if an image covers more than this fraction of it.
    min_scan_area_fraction: float = 0.7
    # The resolution at which a page is rendered for OCR. It is reduced to keep the longer side within the limit.
    ocr_dots_per_inch: int = 300
    max_ocr_side_pixels: int = 5000

    # How much of the first page is searched for a title.
    title_search_length: int = 1500
    # The font size of a title, relative to that of the body text.
    min_title_font_ratio: float = 1.2
    # Lines with fewer letters are ignored in that search.
    min_title_line_letters: int = 3
    max_title_lines: int = 4


PDF_CONFIG = PdfConfig()

# PDFium ends each line with LINE_BREAK, and replaces a hyphen at the end of a line with LINE_END_HYPHEN or U+FFFE.
LINE_BREAK = "\r\n"
LINE_END_HYPHEN = "\x02"

_HYPHENATED_WORD = re.compile(r"\b(\w*+)[\x02\ufffe](?:\r\n)?(?=(\w*))")
_WORD_WITH_HYPHENATION = re.compile(r"[\w\x02\ufffe]+")
# A line break before a lowercase letter only wraps a paragraph.
_SOFT_LINE_BREAK = re.compile(r"\r\n(?=[a-zà-ÿа-я])")
_COMBINING_MARKS_BY_ACCENT = dict(
    zip("¨´`ˆ˜ˇ˘˚˝¸", "\u0308\u0301\u0300\u0302\u0303\u030c\u0306\u030a\u030b\u0327", strict=True)
)
# TeX draws an accent before its letter, and a cedilla before or after it. A backtick that starts a word is a quote.
_DETACHED_ACCENT = re.compile(
    r"(?P<cedilla_letter>[cC])¸|(?P<accent>[¨´ˆ˜ˇ˘˚˝¸]|(?<=[^\W\d])`(?=[aeiouıAE])) ?(?P<letter>[A-Za-zı])"
)
# Control characters, the private use area and the replacement character.
_INVALID_CHARACTER = re.compile("[\0\x01\x03-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")


def is_garbled(text: str) -> bool:
    """Return whether much of `text` is invalid characters, as results from a font without a Unicode mapping."""
    invalid_count = len(_INVALID_CHARACTER.findall(text))
    non_space_count = len("".join(text.split()))
    return invalid_count > PDF_CONFIG.max_invalid_character_fraction * non_space_count


def collect_words(texts: Iterable[str]) -> set[str]:
    """Return the lowercase words of `texts`. A hyphenated word keeps its marker, so it matches no whole word."""
    words: set[str] = set()
    for text in texts:
        words.update(_WORD_WITH_HYPHENATION.findall(text.lower()))
    return words


def repair_lines(text: str, document_words: set[str]) -> list[str]:
    """Return the lines of `text`, with accents composed and with hyphenated words and wrapped lines joined.

    `document_words` is the result of `collect_words` for the whole document, and supplements the English dictionary.
    """

    def is_word(word: str) -> bool:
        return word.lower() in document_words or is_dictionary_word(word, "en")

    def resolve_hyphen(match: re.Match[str]) -> str:
        """Keep the hyphen of "cost-effective" and "non-European", and drop that of "con-sumption"."""
        head, tail = match.groups()
        is_compound = not is_word(head + tail) and len(tail) >= PDF_CONFIG.min_compound_part_length and is_word(tail)
        changes_case = head[-1:].islower() and not tail[:1].islower()
        return f"{head}-" if is_compound or changes_case else head

    text = _DETACHED_ACCENT.sub(_compose_accent, text)
    text = _HYPHENATED_WORD.sub(resolve_hyphen, text)
    return _SOFT_LINE_BREAK.sub(" ", text).splitlines()


def _compose_accent(match: re.Match[str]) -> str:
    """Return a match of `_DETACHED_ACCENT` as one precomposed character, or unchanged if there is none."""
    if match["cedilla_letter"]:
        letter = match["cedilla_letter"]
        accent = "¸"
    else:
        letter = match["letter"].replace("ı", "i")
        accent = match["accent"]
    composed = unicodedata.normalize("NFC", letter + _COMBINING_MARKS_BY_ACCENT[accent])
    is_apostrophe = accent + letter == "´s"  # as typed in "it´s"
    return composed if len(composed) == 1 and not is_apostrophe else match[0]
