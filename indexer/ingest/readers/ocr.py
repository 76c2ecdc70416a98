"""The image reader: optical character recognition (OCR) by the Tesseract program."""

import os
import re
import shutil
import subprocess
from functools import cache

from indexer.errors import ParseError
from indexer.ingest.readers.document import Document
from indexer.ingest.readers.text_formats import split_paragraphs

TIMEOUT_SECONDS = 300  # for one image

# PNG, JPEG, TIFF, GIF, BMP, WebP or PGM. Tesseract would treat any other input as a list of files and URLs to read.
_IMAGE_SIGNATURE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|II\*\0|MM\0\*|GIF8[79]a|BM|RIFF....WEBP|P5\n", re.S)
_PAGE_SEPARATOR = "\f"
_ORIENTATION_MODEL = "osd"  # Tesseract lists it among the languages


def read_image(data: bytes) -> Document:
    """Read the text in an image. Each page of a multi-page image gets an anchor."""
    document = Document()
    page_texts = recognize_text(data).split(_PAGE_SEPARATOR)
    has_multiple_pages = any(page_texts[1:])
    for page_number, text in enumerate(page_texts, 1):
        if has_multiple_pages:
            document.start_page(page_number)
        document.blocks += split_paragraphs(text)
    return document


def require_tesseract() -> None:
    """Raise ParseError if the Tesseract program is not installed."""
    if not shutil.which("tesseract"):
        raise ParseError("--ocr needs the Tesseract program, which Debian has as tesseract-ocr")


def recognize_text(image: bytes) -> str:
    """Return the text in the image file `image`, using all installed languages. Raise ParseError if it is corrupt."""
    require_tesseract()
    if _IMAGE_SIGNATURE.match(image):
        process = _run_tesseract(["stdin", "stdout", "-l", "+".join(_list_installed_languages())], image)
        if process.returncode == 0:
            return process.stdout.decode(errors="replace")
    raise ParseError("a damaged image")


@cache
def _list_installed_languages() -> list[str]:
    output_lines = _run_tesseract(["--list-langs"]).stdout.decode().splitlines()
    return [language for language in output_lines[1:] if language != _ORIENTATION_MODEL]  # line 0 is a header


def _run_tesseract(arguments: list[str], stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}  # each core already runs one worker process
    return subprocess.run(
        ["tesseract", *arguments], input=stdin, capture_output=True, env=environment, timeout=TIMEOUT_SECONDS
    )
