"""Tests of optical character recognition for scans and images."""

import io

import pypdfium2
import pytest

from tests.support.factories import make_pdf
from tests.support.in_process_cli import invoke_command
from tests.support.requirements import find_program


def render_text(text, image_format):
    """Return a raster image of `text` in a format that Pillow writes."""
    buffer = io.BytesIO()
    with pypdfium2.PdfDocument(make_pdf([text])) as document:
        document[0].render(3).to_pil().save(buffer, image_format, resolution=216)
    return buffer.getvalue()


@pytest.mark.slow
def test_scans_are_skipped_by_default_and_indexed_with_ocr_option(collection, worker_processes):
    find_program("tesseract")
    collection.write_files(
        {
            "a.pdf": render_text("The heron stood still", "PDF"),
            "b.png": render_text("An egret flew past", "PNG"),
            "c.txt": "other",
            # Tesseract would treat a file that is not an image as a list of image paths.
            "list.png": str(collection.source_directory / "b.png"),
        }
    )
    output = invoke_command("index", collection.source_directory, "--index", collection.location).stdout
    assert "1 skipped: a scan" in output
    assert "2 skipped: an image; --ocr" in output

    assert "1 skipped: a damaged image" in invoke_command("index", "--ocr", "--index", collection.location).stdout
    assert "3 unchanged" in invoke_command("index", "--index", collection.location).stdout
    assert collection.search_urls("heron") == ["a.pdf"]
    assert collection.search_urls("egret") == ["b.png"]


def test_ocr_option_without_tesseract_fails_before_indexing(collection, monkeypatch):
    monkeypatch.setenv("PATH", "")
    collection.write_files({"a.txt": "heron"})
    result = invoke_command("index", collection.source_directory, "--ocr", "--index", collection.location)
    assert result.returncode == 1
    assert result.stdout == ""
    assert "needs the Tesseract program" in result.stderr
