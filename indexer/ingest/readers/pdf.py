"""The PDF reader: extracts the text of each page with PDFium, or by OCR if the page is a scan."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, dropwhile, takewhile
from statistics import mode

import pypdfium2
from pypdfium2 import raw

from indexer.analysis.analyzer import to_single_line, to_text_blocks
from indexer.errors import ParseError
from indexer.ingest import reasons
from indexer.ingest.readers.document import Document
from indexer.ingest.readers.ocr import recognize_text
from indexer.ingest.readers.pdf_text import (
    LINE_BREAK,
    LINE_END_HYPHEN,
    PDF_CONFIG,
    collect_words,
    is_garbled,
    repair_lines,
)
from indexer.ingest.reasons import SkipReason

_POINTS_PER_INCH = 72
_METADATA_KEYS = ("Title", "Author", "Keywords", "CreationDate", "ModDate")
_ENCRYPTION_ERRORS = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)  # encrypted with a password, or a certificate


@dataclass
class _ExtractedPages:
    """The result of text extraction. Page numbers count from 1."""

    texts: dict[int, str] = field(default_factory=dict)  # by page number
    failed_page_numbers: list[int] = field(default_factory=list)
    scanned_page_numbers: list[int] = field(default_factory=list)  # pages that need OCR, if that is disabled


@dataclass
class _TextLine:
    """One line of a page, with the font size of each of its letters in points."""

    text: str = ""
    font_sizes: list[int] = field(default_factory=list)


def read_pdf(data: bytes, *, ocr: bool) -> Document:
    """Read a PDF, with an anchor for each page. Scanned and garbled pages are read only if `ocr` is true."""
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in _ENCRYPTION_ERRORS:
            return Document(skip_reason=reasons.PASSWORD_REQUIRED)
        raise ParseError("a damaged PDF") from error
    document = Document()
    with pdf:
        for key in _METADATA_KEYS:
            with suppress(UnicodeError, pypdfium2.PdfiumError):
                document.set_property(key, pdf.get_metadata_value(key))
        if pdf.get_formtype() == raw.FORMTYPE_ACRO_FORM:
            pdf.init_forms()
        pages = _extract_pages(pdf, document, ocr=ocr)

    document_words = collect_words(pages.texts.values())
    for page_number, text in pages.texts.items():
        document.start_page(page_number)
        document.blocks += to_text_blocks(repair_lines(text, document_words))
    if pages.failed_page_numbers and not document.blocks:
        raise ParseError("a damaged PDF")
    _report_unread_pages(pages, document)
    if not document.blocks:
        document.skip_reason = reasons.NO_TEXT if ocr else reasons.SCAN_NEEDS_OCR
    return document


def _extract_pages(pdf: pypdfium2.PdfDocument, document: Document, *, ocr: bool) -> _ExtractedPages:
    """Return the text of each page with its annotations. If `document` has no title, infer one from the first page."""
    pages = _ExtractedPages()
    for page_number in range(1, len(pdf) + 1):
        try:
            with closing(pdf[page_number - 1]) as page:
                text_page = page.get_textpage()
                text = text_page.get_text_bounded()
                has_garbled_text = is_garbled(text)
                needs_ocr = has_garbled_text or _is_scanned(page, text)
                if needs_ocr and ocr:
                    text = _recognize_page_text(page)
                elif needs_ocr:
                    pages.scanned_page_numbers.append(page_number)
                    text = "" if has_garbled_text else text
                elif page_number == 1 and not document.title:
                    document.title = _infer_title(text_page)
                pages.texts[page_number] = (2 * LINE_BREAK).join([text, *_iter_annotation_texts(pdf, page)])
        except pypdfium2.PdfiumError:
            pages.failed_page_numbers.append(page_number)
    return pages


def _report_unread_pages(pages: _ExtractedPages, document: Document) -> None:
    """Mark `document` as partial if any of its pages failed to load or needs OCR."""
    descriptions = []
    reason = SkipReason.PARTIAL
    if pages.failed_page_numbers:
        descriptions.append(f"{_format_page_numbers(pages.failed_page_numbers)} failed to load")
    if pages.scanned_page_numbers:
        descriptions.append(f"{_format_page_numbers(pages.scanned_page_numbers)} could only be read with --ocr")
        reason = SkipReason.PARTIAL_NEEDS_OCR
    if descriptions:
        document.mark_partial("; ".join(descriptions), reason)


def _format_page_numbers(page_numbers: list[int]) -> str:
    if len(page_numbers) == 1:
        return f"page {page_numbers[0]}"
    return f"page {page_numbers[0]} and {len(page_numbers) - 1} more"


def _is_scanned(page: pypdfium2.PdfPage, text: str) -> bool:
    """Return whether `page` has images and no `text`, or a short `text` and an image that covers most of the page."""
    if len(text) > PDF_CONFIG.max_scan_text_length:
        return False
    min_image_area = 0.0
    if text.strip():
        min_image_area = PDF_CONFIG.min_scan_area_fraction * page.get_width() * page.get_height()
    for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        left, bottom, right, top = image.get_bounds()
        if (right - left) * (top - bottom) > min_image_area:
            return True
    return False


def _recognize_page_text(page: pypdfium2.PdfPage) -> str:
    """Render `page` to a grayscale image, and return the text that OCR finds in it."""
    scale = min(PDF_CONFIG.ocr_dots_per_inch / _POINTS_PER_INCH, PDF_CONFIG.max_ocr_side_pixels / max(page.get_size()))
    bitmap = page.render(scale, grayscale=True)
    pgm_header = f"P5\n{bitmap.width} {bitmap.height}\n255\n".encode()
    text = recognize_text(pgm_header + bitmap.to_numpy().tobytes())
    # Use PDFium's conventions, so that `repair_lines` joins hyphenated words and wrapped lines here too.
    return text.replace("-\n", LINE_END_HYPHEN).replace("\n", LINE_BREAK)


def _infer_title(text_page: pypdfium2.PdfTextPage) -> str:
    """Return the first consecutive lines in the largest font, if it is clearly larger than that of the body text."""
    all_lines = _read_first_lines(text_page)
    lines = [line for line in all_lines if len(line.font_sizes) >= PDF_CONFIG.min_title_line_letters]
    if not lines:
        return ""
    largest_font_size = max(mode(line.font_sizes) for line in lines)
    body_font_size = mode(chain.from_iterable(line.font_sizes for line in all_lines))
    if largest_font_size < PDF_CONFIG.min_title_font_ratio * body_font_size:
        return ""
    lines_from_title = dropwhile(lambda line: mode(line.font_sizes) != largest_font_size, lines)
    title_lines = list(takewhile(lambda line: mode(line.font_sizes) == largest_font_size, lines_from_title))
    if len(title_lines) > PDF_CONFIG.max_title_lines:
        return ""
    title = "".join(line.text for line in title_lines).encode(errors="ignore").decode()  # drops surrogates
    return to_single_line(" ".join(repair_lines(title, set())))


def _read_first_lines(text_page: pypdfium2.PdfTextPage) -> list[_TextLine]:
    """Return the lines at the start of `text_page` that are searched for a title."""
    matrix = raw.FS_MATRIX()
    lines = [_TextLine()]
    for character_index in range(min(text_page.count_chars(), PDF_CONFIG.title_search_length)):
        character = chr(raw.FPDFText_GetUnicode(text_page, character_index))
        lines[-1].text += character
        if character == "\n":
            lines.append(_TextLine())
        elif character.isalpha():
            raw.FPDFText_GetMatrix(text_page, character_index, matrix)
            vertical_scale = abs(matrix.d)
            lines[-1].font_sizes.append(round(raw.FPDFText_GetFontSize(text_page, character_index) * vertical_scale))
    return lines


def _iter_annotation_texts(pdf: pypdfium2.PdfDocument, page: pypdfium2.PdfPage) -> Iterator[str]:
    """Yield the text of the form fields and comments of `page`."""
    for annotation_index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, annotation_index)
        subtype = raw.FPDFAnnot_GetSubtype(annotation)
        if subtype == raw.FPDF_ANNOT_WIDGET and pdf.formenv:
            yield from _iter_form_field_texts(pdf.formenv, annotation)
        elif subtype not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            yield _read_pdfium_string(partial(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"))
        raw.FPDFPage_CloseAnnot(annotation)


def _iter_form_field_texts(form: object, widget: object) -> Iterator[str]:
    """Yield the value of a form field, and the labels of its visible options, which may differ from their values."""
    field_type = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if field_type < raw.FPDF_FORMFIELD_COMBOBOX:  # a push button, check box or radio button has no text
        return
    yield _read_pdfium_string(partial(raw.FPDFAnnot_GetFormFieldValue, form, widget))
    for option_index in range(raw.FPDFAnnot_GetOptionCount(form, widget)):
        if field_type == raw.FPDF_FORMFIELD_LISTBOX or raw.FPDFAnnot_IsOptionSelected(form, widget, option_index):
            yield _read_pdfium_string(partial(raw.FPDFAnnot_GetOptionLabel, form, widget, option_index))


def _read_pdfium_string(fill_buffer: Callable[[object, int], int]) -> str:
    """Return the string that a PDFium function writes. Called without a buffer, such a function returns the size."""
    buffer_bytes = fill_buffer(None, 0)
    buffer = ctypes.create_string_buffer(buffer_bytes)
    fill_buffer(ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), buffer_bytes)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
