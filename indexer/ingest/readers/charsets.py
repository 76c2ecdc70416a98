"""Character encoding detection, and decoding of bytes to text."""

import codecs
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import turbohtml
from turbohtml.detect import EncodingDetector

UTF_8 = "UTF-8"
CP1252_FALLBACK_HANDLER = "microgoogle-cp1252-fallback"  # a value for the `errors` argument of `bytes.decode`

# Data counts as UTF-8 if it has at least this many valid non-ASCII characters for each invalid byte.
MIN_VALID_CHARACTERS_PER_INVALID_BYTE = 2

_CHARSET_PARAMETER = re.compile(r""";\s*charset\s*=\s*["']?([\w:.-]+)["']?""", re.IGNORECASE | re.ASCII)
_BOM_CHARACTER = "\ufeff"
_ENCODINGS_BY_BOM = {codecs.BOM_UTF8: UTF_8, codecs.BOM_UTF16_LE: "UTF-16LE", codecs.BOM_UTF16_BE: "UTF-16BE"}
_NON_ASCII_LINE = re.compile(r"^[\0-\t\v-\x7f]*+[^\0-\x7f].*", re.MULTILINE)
# Each ISO-2022 encoded word of a mail header ends with an escape sequence that switches to ASCII. WHATWG decoders
# reject such a sequence directly before another.
_REDUNDANT_ESCAPE = re.compile(rb"\x1b\([BJ](?=\x1b)")
# The Windows code pages whose encoding is not simply called "cp<number>".
_ENCODINGS_BY_CODE_PAGE = {
    1200: "utf-16-le",
    10000: "macintosh",
    20866: "koi8-r",
    21866: "koi8-u",
    51932: "euc-jp",
    51949: "euc-kr",
    54936: "gb18030",
    65001: "utf-8",
    **dict.fromkeys((50220, 50221, 50222), "iso-2022-jp"),
    **{28590 + part: f"iso-8859-{part}" for part in range(1, 16)},
}


def _decode_invalid_bytes_as_cp1252(error: UnicodeError) -> tuple[str, int]:
    """Handle a decoding error. An invalid byte in UTF-8 text is nearly always Windows-1252."""
    assert isinstance(error, UnicodeDecodeError)
    invalid_bytes = error.object[error.start : error.end]
    return invalid_bytes.decode("cp1252", "replace"), error.end


codecs.register_error(CP1252_FALLBACK_HANDLER, _decode_invalid_bytes_as_cp1252)


@lru_cache(64)
def find_codec(encoding: str) -> str | None:
    """Return the name of the codec for `encoding`, or None if there is none.

    WHATWG codecs are preferred, since they also decode vendor extensions, as browsers do.
    """
    for codec in (f"whatwg-{encoding}", encoding):
        with suppress(LookupError, ValueError):
            b"ab".decode(codec, "replace")
            return "utf-8" if encoding.lower() in ("utf-8", "utf8") else codec
    return None


def get_code_page_encoding(code_page: int | None) -> str | None:
    """Return the encoding for the number of a Windows code page, or None if there is no such encoding."""
    encoding = _ENCODINGS_BY_CODE_PAGE.get(code_page or 0, f"cp{code_page}")
    return encoding if find_codec(encoding) else None


def get_declared_encoding(media_type: str) -> str | None:
    """Return the `charset` parameter of `media_type`. As in a browser, an unknown encoding is ignored."""
    match = _CHARSET_PARAMETER.search(media_type)
    return match[1] if match and find_codec(match[1]) else None


def set_charset(media_type: str, encoding: str) -> str:
    """Return `media_type` with its `charset` parameter set to `encoding`."""
    return f"{_CHARSET_PARAMETER.sub('', media_type)}; charset={encoding}"


def detect_bom_encoding(data: bytes) -> str | None:
    """Return the encoding that the byte order mark of `data` indicates, or None if there is no such mark."""
    for bom, encoding in _ENCODINGS_BY_BOM.items():
        if data.startswith(bom):
            return encoding
    return None


def guess_encoding(chunks: Iterable[bytes]) -> str:
    """Return the most likely encoding of the concatenated `chunks`, from their byte statistics alone."""
    detector = EncodingDetector()
    valid_character_count = 0  # non-ASCII characters that are valid UTF-8
    invalid_byte_count = 0
    for chunk in chunks:
        # A <meta charset> tag that plain text quotes does not declare the encoding of that text.
        detector.feed(chunk.replace(b"<", b" "))
        if not chunk.isascii():
            text = chunk.decode(errors="ignore")
            valid_character_count += len(text) - len(text.encode("ascii", "ignore"))
            invalid_byte_count += len(chunk) - len(text.encode())
    detected_encoding = detector.close().encoding or UTF_8
    # The detector rules out UTF-8 at the first invalid byte, and then often mistakes Greek or Russian for Chinese.
    is_mostly_utf8 = valid_character_count >= MIN_VALID_CHARACTERS_PER_INVALID_BYTE * invalid_byte_count
    return UTF_8 if is_mostly_utf8 and detected_encoding != "ISO-2022-JP" else detected_encoding


def detect_text_encoding(data: bytes, media_type: str = "") -> str:
    """Return the encoding of plain text, from its byte order mark, from `media_type` or from its byte statistics."""
    return detect_bom_encoding(data) or get_declared_encoding(media_type) or guess_encoding([data])


def detect_html_encoding(data: bytes, media_type: str) -> str:
    """Return the encoding of an HTML page. Its <meta> tag is consulted only if `data` does not look like UTF-8."""
    explicit_encoding = detect_bom_encoding(data) or get_declared_encoding(media_type)
    if explicit_encoding:
        return explicit_encoding
    if guess_encoding([data]) == UTF_8:
        return UTF_8
    return turbohtml.parse(data, detect_encoding=True, positions=False).encoding or UTF_8


def decode_bytes(data: bytes, encoding: str | None = None) -> str:
    """Return `data` as text without a byte order mark. `encoding` is detected if omitted. Invalid bytes never raise."""
    codec = find_codec(encoding or detect_text_encoding(data)) or "utf-8"
    if codec == "utf-8":
        return data.decode(errors=CP1252_FALLBACK_HANDLER).removeprefix(_BOM_CHARACTER)
    if "2022" in codec:
        data = _REDUNDANT_ESCAPE.sub(b"", data)
    return repair_mojibake(data.decode(codec, "replace")).removeprefix(_BOM_CHARACTER)


def repair_mojibake(text: str) -> str:
    """Return `text` with those lines repaired that are UTF-8 but were decoded with another encoding."""
    if text.isascii():
        return text
    from ftfy import fix_encoding

    return _NON_ASCII_LINE.sub(lambda line: fix_encoding(line[0]), text)
