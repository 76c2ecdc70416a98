"""The supported formats, and detection of a file's media type from its name, response headers or first bytes.

A *kind* is the short name of a format, such as "pdf". It is also the value of the `type:` query filter.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

SNIFF_BYTES = 4096  # how much of the start of a file is enough to detect its format
GZIP_SIGNATURE = b"\x1f\x8b"
ZIP_SIGNATURE = b"PK"
RTF_SIGNATURE = b"{\\rt"

HTML = "text/html"
TEXT = "text/plain"
MESSAGE = "message/rfc822"
MAILBOX = "application/mbox"
RECORD = "application/vnd.microgoogle.record+json"
COMPRESSED_RTF = "application/vnd.microgoogle.compressed-rtf"  # the body of some Outlook messages
_OPEN_XML = "application/vnd.openxmlformats-officedocument"
_OPENDOCUMENT = "application/vnd.oasis.opendocument"


class _Format(NamedTuple):
    """The media types and file name suffixes of one kind."""

    media_types: list[str]  # the canonical one first
    extra_suffixes: Sequence[str] = ()  # the kind itself is always a suffix


_FORMATS = {
    "html": _Format([HTML, "application/xhtml+xml"], ["htm", "xhtml", "shtml"]),
    "md": _Format(["text/markdown", "text/x-markdown"], ["markdown", "mdx"]),
    "txt": _Format([TEXT], ["text"]),
    "adoc": _Format(["text/asciidoc", "text/x-asciidoc"], ["asciidoc"]),
    "tex": _Format(["text/x-tex", "application/x-tex"], ["latex"]),
    # Web servers map the suffix .org to Lotus Organizer.
    "org": _Format(["text/org", "text/x-org", "application/vnd.lotus-organizer"]),
    "srt": _Format(["application/x-subrip"]),
    "vtt": _Format(["text/vtt"]),
    "rst": _Format(["text/x-rst", "text/prs.fallenstein.rst"], ["rest"]),
    "xml": _Format(["application/xml", "text/xml"]),
    "ipynb": _Format(["application/x-ipynb+json"]),
    "pdf": _Format(["application/pdf"]),
    "doc": _Format(["application/msword"]),
    "docx": _Format([f"{_OPEN_XML}.wordprocessingml.document"], ["docm", "dotx"]),
    "xls": _Format(["application/vnd.ms-excel"], ["xlt"]),
    "xlsx": _Format([f"{_OPEN_XML}.spreadsheetml.sheet"], ["xlsm", "xltx"]),
    "ppt": _Format(["application/vnd.ms-powerpoint"], ["pps"]),
    "pptx": _Format([f"{_OPEN_XML}.presentationml.presentation"], ["pptm", "ppsx", "potx"]),
    "odt": _Format([f"{_OPENDOCUMENT}.text"], ["ott", "fodt"]),
    "ods": _Format([f"{_OPENDOCUMENT}.spreadsheet"], ["ots", "fods"]),
    "odp": _Format([f"{_OPENDOCUMENT}.presentation"], ["otp", "fodp"]),
    "odg": _Format([f"{_OPENDOCUMENT}.graphics"], ["otg", "fodg"]),
    "rtf": _Format(["application/rtf", "text/rtf"]),
    "epub": _Format(["application/epub+zip"]),
    "eml": _Format([MESSAGE]),
    "msg": _Format(["application/vnd.ms-outlook"]),
    "png": _Format(["image/png"]),
    "jpg": _Format(["image/jpeg"], ["jpeg"]),
    "tiff": _Format(["image/tiff"], ["tif"]),
    "gif": _Format(["image/gif"]),
    "bmp": _Format(["image/bmp"]),
    "webp": _Format(["image/webp"]),
}
IMAGE_KINDS = frozenset(("png", "jpg", "tiff", "gif", "bmp", "webp"))
SPREADSHEET_KINDS = frozenset(("xls", "xlsx", "ods"))
MESSAGE_KINDS = frozenset(("eml", "msg"))
UNRENDERED_TEXT_KINDS = frozenset(("txt", "adoc", "tex", "org", "srt", "vtt"))  # displayed as their source text
PLAIN_TEXT_KINDS = UNRENDERED_TEXT_KINDS | {"md", "rst"}  # formats that cannot declare their encoding
UNCRAWLED_KINDS = IMAGE_KINDS | {None, "record", "xml"}  # the XML files of a site are its feeds and sitemaps


def _map_media_types_to_kinds() -> dict[str, str]:
    kinds = {RECORD: "record"}
    for kind, file_format in _FORMATS.items():
        for media_type in file_format.media_types:
            kinds[media_type] = kind
    return kinds


def _map_suffixes_to_media_types() -> dict[str, str]:
    media_types = {"mbox": MAILBOX, "mbx": MAILBOX}
    for kind, file_format in _FORMATS.items():
        for suffix in (kind, *file_format.extra_suffixes):
            media_types[suffix] = file_format.media_types[0]
    return media_types


_KINDS_BY_MEDIA_TYPE = _map_media_types_to_kinds()
_MEDIA_TYPES_BY_SUFFIX = _map_suffixes_to_media_types()
# Values of Content-Type that do not reliably identify a format.
_GENERIC_MEDIA_TYPES = frozenset(
    (
        "",
        "application/download",
        "application/force-download",
        "application/octet-stream",
        "application/unknown",
        "application/x-download",
        "application/x-pdf",
        "binary/octet-stream",
    )
)
_KINDS_SERVED_AS_TEXT = ("md", "rst", "ipynb")
_SIGNATURE_PATTERNS_BY_SUFFIX = {
    "html": rb"(?i)(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*+<(?:!doctype\s+html|html|head|title|body)",
    "pdf": rb"\s*%PDF-",
    "rtf": rb"\{\\rtf1",
    "docx": rb"PK\x03\x04.*word/(?:_rels/)?\w+\.xml",
    "mbox": rb"From \S[^\n]* \d\d:\d\d[^\n]*\n",
}
_HEADER_BLOCK = re.compile(rb"(?:\xef\xbb\xbf)?((?:[\w-]+:.*\n?(?:[ \t].*\n?)*+)++)")
# Mail servers prepend these, so the From header may come after the first SNIFF_BYTES.
_TRACE_HEADERS = (b"return-path", b"received", b"delivered-to", b"dkim-signature", b"arc-seal")
_MAIL_CLIENT_HEADERS = (b"date", b"to", b"subject", b"message-id", b"mime-version")
_AMBIGUOUS_SUFFIX = ".org"  # files named after a host or a mail address also end in it, so content takes precedence
_TEXT_FILENAME = re.compile(
    r"(?:^|/)(?:readme|changelog|changes|news|install|faq|todo|licen[cs]e|copying|notice|authors|contributing)$",
    re.IGNORECASE,
)
_MAILDIR_MESSAGE_PATH = re.compile(r"(?:^|/)(?:cur|new)/(?:\d{9,}\.\w+\.[^/]+|[^/]+[:;!]2,[A-Za-z]*)$")


def get_kind(media_type: str) -> str | None:
    """Return the kind for `media_type`, whose parameters are ignored, or None if it has no reader."""
    return _KINDS_BY_MEDIA_TYPE.get(media_type.partition(";")[0].strip().lower())


def detect_media_type_by_suffix(name: str) -> str:
    """Return the media type for the suffix of the file name or path `name`, or an empty string."""
    _, dot, suffix = name.rpartition(".")
    return _MEDIA_TYPES_BY_SUFFIX.get(suffix.lower(), "") if dot else ""


def detect_media_type_by_name(path: str, text_suffixes: Sequence[str] = ()) -> str:
    """Return the media type that `path` alone determines, or an empty string.

    `text_suffixes` are the values of --text-suffix.
    """
    lowercase_path = path.lower()
    if lowercase_path.endswith(tuple(text_suffixes)):
        return TEXT
    if _MAILDIR_MESSAGE_PATH.search(path):
        return MESSAGE
    if lowercase_path.endswith(_AMBIGUOUS_SUFFIX):
        return ""
    return detect_media_type_by_suffix(path)


def detect_media_type_by_content(path: str, first_bytes: bytes) -> str:
    """Return the media type of a file for which `detect_media_type_by_name` has none, or an empty string."""
    if media_type := detect_media_type_by_signature(first_bytes):
        return media_type
    if b"\0" in first_bytes or first_bytes.startswith(b"#!"):  # an executable may be called `install`
        return ""
    return TEXT if _TEXT_FILENAME.search(path) else detect_media_type_by_suffix(path)


def detect_media_type_by_response(content_type: str, *names: str, text_suffixes: Sequence[str] = ()) -> str:
    """Return the media type of an HTTP response, or an empty string if only its body can determine it.

    Servers often send a generic `content_type` for Markdown and office files. The first of the file names or URL
    paths in `names` that implies a media type is then used instead, with the parameters of `content_type`.
    """
    declared_type, semicolon, parameters = content_type.partition(";")
    implied_types = (detect_media_type_by_name(name, text_suffixes) for name in names)
    implied_type = next(filter(None, implied_types), "")
    declared_kind = get_kind(declared_type)
    implied_kind = get_kind(implied_type)

    is_generic = declared_type.strip().lower() in _GENERIC_MEDIA_TYPES
    is_text_with_unknown_type = declared_kind is None and implied_kind in PLAIN_TEXT_KINDS
    is_markup_served_as_text = declared_kind == "txt" and implied_kind in _KINDS_SERVED_AS_TEXT
    if is_generic or is_text_with_unknown_type or is_markup_served_as_text:
        return implied_type + semicolon + parameters if implied_type else ""
    return content_type


def detect_media_type_by_signature(first_bytes: bytes) -> str:
    """Return the media type that the first bytes of a file identify, or an empty string."""
    for suffix, pattern in _SIGNATURE_PATTERNS_BY_SUFFIX.items():
        if re.match(pattern, first_bytes, re.DOTALL):
            return _MEDIA_TYPES_BY_SUFFIX[suffix]
    return MESSAGE if _has_mail_headers(first_bytes) else ""


def _has_mail_headers(first_bytes: bytes) -> bool:
    """Return whether `first_bytes` starts with headers, in any order, that name a sender or a mail server."""
    header_block = _HEADER_BLOCK.match(first_bytes)
    if not header_block:
        return False
    header_names = set(re.findall(rb"(?m)^([\w-]+):", header_block[1].lower()))
    if not header_names.isdisjoint(_TRACE_HEADERS):
        return True
    return b"from" in header_names and not header_names.isdisjoint(_MAIL_CLIENT_HEADERS)
