"""Indexing each format, and a large mailbox."""

import csv
import json
import random
import shutil
import tarfile
import textwrap
import zipfile
from email.message import EmailMessage
from html import escape

import openpyxl
import pptx

from benchmarks.harness.processes import MICROGOOGLE_COMMAND, measure_command, run_command
from benchmarks.harness.table import Table
from benchmarks.harness.workspace import measure_size_mb
from benchmarks.memory import MAX_MEMORY_MB

FILE_COUNT = 40
PARAGRAPHS_PER_FILE = 300
PARAGRAPHS_PER_SLIDE = 5
MESSAGE_COUNT = 100_000
SUFFIXES = "txt md rst xml ipynb html xlsx pptx csv json eml zip tgz".split()
# The formats that LibreOffice converts each of these to.
CONVERSIONS = {"html": ("doc", "docx", "odt", "rtf", "epub", "pdf"), "xlsx": ("xls", "ods"), "pptx": ("ppt", "odp")}


def run_benchmark(workspace):
    """Index the same paragraphs in each format, then a mailbox, whose peak memory must be under MAX_MEMORY_MB."""
    lines = [line for page in workspace.read_pages("postgresql") for line in page["text"].splitlines()]
    paragraphs = [line for line in lines if 150 < len(line) < 600]
    rng = random.Random(0)
    table = Table("Format", "MB", "Seconds", "MB a second", "Peak (MB)")

    with workspace.create_temporary_directory() as root:
        file_contents = [rng.sample(paragraphs, PARAGRAPHS_PER_FILE) for _ in range(FILE_COUNT)]
        for suffix in SUFFIXES:
            directory = root / suffix
            directory.mkdir()
            for file_index, file_paragraphs in enumerate(file_contents):
                _write_file(directory / f"{file_index}.{suffix}", file_paragraphs, rng)
            _measure_indexing(directory, table)
            for target_suffix in CONVERSIONS.get(suffix, ()):
                options = ["--convert-to", target_suffix, "--outdir", root / target_suffix]
                input_filter = ["--infilter=HTML (StarWriter)"] if suffix == "html" else []
                run_command(["soffice", *input_filter, *options, *directory.iterdir()])
                _measure_indexing(root / target_suffix, table)

        directory = root / f"mbox of {MESSAGE_COUNT:,}"
        directory.mkdir()
        with (directory / "list.mbox").open("w", encoding="utf-8") as mailbox:
            for _ in range(MESSAGE_COUNT):
                mailbox.write(_make_mbox_message(rng.sample(paragraphs, 4), rng))
        assert _measure_indexing(directory, table) < MAX_MEMORY_MB


def _measure_indexing(directory, table):
    """Index `directory`, print its row, and return the peak memory in MB."""
    size_mb = measure_size_mb(directory)
    index = directory.parent / "index"
    seconds, peak_memory_mb = measure_command([*MICROGOOGLE_COMMAND, "index", directory, "--index", index])
    shutil.rmtree(index)
    table.print_row(directory.name, size_mb, seconds, size_mb / seconds, peak_memory_mb)
    return peak_memory_mb


def _make_mbox_message(paragraphs, rng):
    sender = rng.randrange(2000)
    date = f"{rng.randint(1, 28)} Mar {rng.randint(2000, 2020)}"
    subject = " ".join(paragraphs[0].split()[:6])
    body = "\n\n".join(paragraphs)
    return (
        "From - Thu Mar 21 10:00:00 2019\n"
        f"From: Writer {sender} <w{sender}@example.org>\nTo: list@example.org\nDate: {date} 10:00 +0000\n"
        f"Subject: {subject}\n\n{body}\n\n"
    )


def _write_file(path, paragraphs, rng):
    """Write `paragraphs` in the format that the suffix of `path` names."""
    records = [
        {"date": f"2019-03-{rng.randint(1, 28):02}", "author": f"Writer {rng.randrange(50)}", "text": paragraph}
        for paragraph in paragraphs
    ]
    markup = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
    text = "\n\n".join(paragraphs)
    match path.suffix:
        case ".xlsx":
            workbook = openpyxl.Workbook()
            for record in records:
                workbook.active.append(list(record.values()))
            workbook.save(path)
        case ".pptx":
            presentation = pptx.Presentation()
            for start in range(0, len(paragraphs), PARAGRAPHS_PER_SLIDE):
                slide = presentation.slides.add_slide(presentation.slide_layouts[1])
                slide.placeholders[1].text = "\n".join(paragraphs[start : start + PARAGRAPHS_PER_SLIDE])
            presentation.save(path)
        case ".csv":
            with path.open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, records[0])
                writer.writeheader()
                writer.writerows(records)
        case ".eml":
            message = EmailMessage()
            message.set_content(textwrap.fill(paragraphs[0]))
            message.add_attachment(text, filename="notes.txt")
            path.write_bytes(message.as_bytes())
        case ".zip":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("notes.txt", text)
        case ".tgz":
            with tarfile.open(path, "w:gz") as archive:
                archive.add(path.parent.parent / "txt" / f"{path.stem}.txt", "notes.txt")
        case ".html":
            path.write_text(f"<!doctype html><meta charset=utf-8><body>{markup}", "utf-8")
        case ".xml":
            path.write_text(f"<notes>{markup}</notes>", "utf-8")
        case ".json":
            path.write_text(json.dumps(records), "utf-8")
        case ".ipynb":
            cells = [{"cell_type": "markdown", "source": paragraph} for paragraph in paragraphs]
            path.write_text(json.dumps({"cells": cells}), "utf-8")
        case _:
            path.write_text(text, "utf-8")
