"""Factories for small documents in each format."""

import io
import json
import math
import random
import struct
import zipfile
from email.message import EmailMessage

# Constants of the compound file format (MS-CFB), version 4.
SECTOR_BYTES = 4096
FREE_SECTOR = 0xFFFFFFFF
END_OF_CHAIN = 0xFFFFFFFE
ALLOCATION_TABLE_SECTOR = 0xFFFFFFFD
STORAGE_ENTRY = 1
STREAM_ENTRY = 2
ROOT_ENTRY = 5


def to_bytes(content):
    """Return `content` encoded as UTF-8, or unchanged if it is already bytes."""
    return content.encode() if isinstance(content, str) else content


def make_html(title, body="", head=""):
    """Return an HTML document. `body` and `head` are markup."""
    return f"<!doctype html><html><head><title>{title}</title>{head}</head><body>{body}</body></html>"


def make_links(*targets):
    """Return markup with a link to each URL in `targets`."""
    return " ".join(f'<a href="{target}">go</a>' for target in targets)


def make_random_text(seed, word_count):
    """Return `word_count` random eight-letter words, which texts from other seeds are unlikely to share."""
    rng = random.Random(seed)
    words = []
    for _ in range(word_count):
        syllables = [rng.choice("bdfgklmprvz") + rng.choice("aiou") for _ in range(4)]
        words.append("".join(syllables))
    return " ".join(words)


def make_json_lines(records):
    """Return JSON Lines from a list of records, or from a dict that maps each id to its text or record."""
    if isinstance(records, dict):
        records = [
            {"id": record_id, **({"text": value} if isinstance(value, str) else value)}
            for record_id, value in records.items()
        ]
    return "".join(json.dumps(record) + "\n" for record in records)


def make_pdf(page_texts, trailer="", info=""):
    """Return a PDF with one line of text on each page. `trailer` and `info` are extra entries of those dictionaries."""
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    page_references = []
    for text in page_texts:
        stream = f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET"
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]"
            f"/Resources<</Font<</F1 3 0 R>>>>/Contents {len(objects)} 0 R>>"
        )
        page_references.append(f"{len(objects)} 0 R")
    objects[1] = f"<</Type/Pages/Count {len(page_texts)}/Kids[{' '.join(page_references)}]>>"
    if info:
        objects.append(f"<<{info}>>")
        trailer += f"/Info {len(objects)} 0 R"

    body = "%PDF-1.4\n"
    xref_table = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for object_number, content in enumerate(objects, 1):
        xref_table += f"{len(body):010} 00000 n \n"
        body += f"{object_number} 0 obj\n{content}\nendobj\n"
    footer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF"
    return (body + xref_table + footer).encode()


def make_zip(files):
    """Return a ZIP archive. `files` maps each member's name to its content."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_docx(*paragraphs):
    """Return a minimal Word document with the given paragraphs."""
    body = "".join(f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>" for text in paragraphs)
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    return make_zip({"word/document.xml": f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'})


def make_warc_record(
    url, body, headers="", record_type="response", date="2020-01-01T00:00:00Z", status="200 OK", warc_fields=""
):
    """Return one WARC record. `headers` (HTTP) and `warc_fields` are extra header lines, each ending in CRLF."""
    block = to_bytes(body)
    media_type = "text/html"
    if record_type == "response":
        block = f"HTTP/1.1 {status}\r\nContent-Type: text/html\r\n{headers}\r\n".encode() + block
        media_type = "application/http; msgtype=response"
    header = (
        f"WARC/1.0\r\nWARC-Type: {record_type}\r\nWARC-Target-URI: {url}\r\nWARC-Date: {date}\r\n{warc_fields}"
        f"Content-Type: {media_type}\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return header.encode() + block + b"\r\n\r\n"


def make_message(word, number=1, attachments=None, sender="Ada Okafor <ada@example.org>", **headers):
    """Return a message that mentions `word`. `attachments` maps file names to their content."""
    message = EmailMessage()
    default_headers = {
        "From": sender,
        "To": "Rita Moss <rita@example.org>",
        "Subject": f"Note {number}",
        "Date": f"Mon, {number:02} Apr 2019 10:00:00 +0000",
        "Message-ID": f"<{number}@example.org>",
    }
    for name, value in (default_headers | headers).items():
        message[name] = value
    message.set_content(f"The {word} was seen.")
    for name, content in (attachments or {}).items():
        message.add_attachment(to_bytes(content), "application", "octet-stream", filename=name)
    return message.as_bytes()


def make_mbox(*messages):
    """Return a mailbox with the given messages, which are bytes."""
    return b"".join(b"From ada@example.org Mon Apr  1 10:00:00 2019\n" + message + b"\n" for message in messages)


def make_compound_file(streams):
    """Return an OLE compound file. `streams` maps paths, each within at most one storage, to their bytes."""
    storages = list(dict.fromkeys(path.partition("/")[0] for path in streams if "/" in path))
    paths = ["", *storages, *streams]
    sectors = bytearray()
    allocation_table = []

    def append_chain(data):
        first_sector = len(allocation_table)
        sector_count = math.ceil(len(data) / SECTOR_BYTES)
        sectors.extend(data.ljust(sector_count * SECTOR_BYTES, b"\0"))
        allocation_table.extend([*range(first_sector + 1, first_sector + sector_count), END_OF_CHAIN])
        return first_sector

    def list_children(storage):
        return [entry_id for entry_id, path in enumerate(paths) if path and path.rpartition("/")[0] == storage]

    directory = b""
    for entry_id, path in enumerate(paths):
        parent, _, name = path.rpartition("/")
        encoded_name = (name or "Root Entry").encode("utf-16-le")
        later_siblings = [sibling for sibling in list_children(parent) if path and sibling > entry_id]
        right_sibling = min(later_siblings, default=FREE_SECTOR)
        if path in streams:
            # A stream of at least one sector stays out of the mini stream.
            data = streams[path].ljust(SECTOR_BYTES, b"\0")
            entry_type = STREAM_ENTRY
            child = FREE_SECTOR
            extent = (append_chain(data), len(data))
        else:
            entry_type = STORAGE_ENTRY if path else ROOT_ENTRY
            child = list_children(path)[0]
            extent = (END_OF_CHAIN, 0)
        tree_links = (FREE_SECTOR, right_sibling, child)
        directory += struct.pack(
            "<64sHBB3I36xIQ", encoded_name, len(encoded_name) + 2, entry_type, 1, *tree_links, *extent
        )

    directory_sector = append_chain(directory)
    directory_sector_count = 1 + len(directory) // SECTOR_BYTES
    layout = (directory_sector_count, 1, directory_sector, 0, SECTOR_BYTES, END_OF_CHAIN, 0, END_OF_CHAIN, 0)
    table_locations = [len(allocation_table), *[FREE_SECTOR] * 108]
    signature = bytes.fromhex("d0cf11e0a1b11ae1")
    header = struct.pack("<8s16x5H6x118I", signature, 0x3E, 4, 0xFFFE, 12, 6, *layout, *table_locations)
    allocation_table += [ALLOCATION_TABLE_SECTOR, *[FREE_SECTOR] * (1023 - len(allocation_table))]
    return header.ljust(SECTOR_BYTES, b"\0") + sectors + struct.pack("<1024I", *allocation_table)
