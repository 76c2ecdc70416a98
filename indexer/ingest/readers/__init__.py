"""Readers: each parses the bytes of one file format into a `Document` with a title, text blocks, links and fields.

How a reader is chosen

1. The source (a crawl, a directory, an archive) gets a media type from `media_types`, which detects it from the
   response headers, the file name or the first bytes.
2. `media_types.get_kind` maps the media type to a *kind*: a short format name such as "pdf" or "docx".
3. `dispatch.read_document` calls the reader for that kind. Text formats are first decoded by `charsets`. Office
   formats go to `office.read_office`, which chooses by content, since their file names are often wrong.

How to add a reader

1. Add the kind, with its media types and suffixes, to `_FORMATS` in `media_types`.
2. Write a function that returns a `Document`. Raise `ParseError` for a corrupt file. Set `Document.skip_reason` for a
   valid file that must not be indexed, and call `Document.mark_partial` if only some of it can be read.
3. Register the function in `dispatch`. For a text format, add it to `_TEXT_READERS`. For a binary format, add a
   branch to `read_document` and import the reader inside that branch, so that its library loads only when needed.
4. Increment `PARSER_VERSION`, add a test under tests/indexer/ingest/, and list the format in docs/sources.md.

Readers run in worker processes with time and memory limits, and never access the network.
"""

# Increment this when a reader's output changes. Stored response bodies are then parsed again without a new crawl,
# and files are read again.
PARSER_VERSION = 8
