"""The Whoosh index, which has a document for each section. A local build reads the ranker's counts back from it.

Postings are written through the codec's documented writers, which is several times faster than `add_document`.
Whoosh has no type annotations, so its objects are `Any` here.
"""

import shutil
from array import array
from collections.abc import Sequence
from dataclasses import fields as dataclass_fields
from itertools import islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from whoosh import analysis, fields, formats, index, lang
from whoosh.codec import default_codec
from whoosh.codec.whoosh3 import W3TermInfo
from whoosh.filedb.filestore import FileStorage, RamStorage, copy_storage
from whoosh.reading import SegmentReader

from indexer.analysis.batch import AnalyzedBatch
from indexer.arrays import IntArray, compute_run_offsets
from indexer.index.postings import FieldPostings, InvertedField

DIRECTORY_NAME = "whoosh"
_INDEX_NAME = "MAIN"  # the name that standard Whoosh opens by default
_FIELD_NAMES = tuple(field.name for field in dataclass_fields(FieldPostings))
_SCORABLE_FIELDS = ("content", "title")  # standard Whoosh needs their lengths to score them
_POSTINGS_PER_BLOCK = 4096  # postings lists are always read whole, so small blocks would gain nothing
# Most terms have fewer postings than this. Inlined with the term, they take half the time and less space than a block.
_INLINE_POSTINGS_LIMIT = 5

# Whoosh's writer calls `set_inline`, but the method is named `set_inlined`. Its reader has no such bug.
W3TermInfo.set_inline = W3TermInfo.set_inlined


def _build_schema(language: str) -> Any:
    """Return the Whoosh schema for a collection in `language`: the fields of `FieldPostings`, and `url`."""
    # Terms are already analyzed. This analyzer only lets standard Whoosh's query parser turn most words into them.
    analyzer = analysis.RegexTokenizer() | analysis.LowercaseFilter()
    if lang.has_stemmer(language):
        analyzer |= analysis.StemFilter(lang=language)
    # A posting's weight is its term frequency. The Frequency format would store that twice, in a third more space.
    field_types = {
        name: fields.FieldType(formats.Existence(), analyzer, scorable=name in _SCORABLE_FIELDS, stored=name == "title")
        for name in _FIELD_NAMES
    }
    field_types["url"] = fields.ID(stored=True)
    field_types["tag"] = fields.KEYWORD()
    return fields.Schema(**field_types)


def write_segment(
    directory: Path, batch: AnalyzedBatch, inverted_fields: dict[str, InvertedField], language: str
) -> Any:
    """Write the sections of `batch` to the index in `directory`, and return a Whoosh Segment for `commit_segments`."""
    codec = default_codec(blocklimit=_POSTINGS_PER_BLOCK, inlinelimit=_INLINE_POSTINGS_LIMIT)
    storage = FileStorage(str(directory))
    schema = _build_schema(language)
    inverted_fields = inverted_fields | {"url": _invert_urls(batch)}
    field_lengths = {name: field.counts.sum(axis=0, dtype=np.int32) for name, field in inverted_fields.items()}
    segment = codec.new_segment(storage, _INDEX_NAME)
    segment.set_doc_count(len(batch.section_page_indices))

    _write_documents(codec.per_document_writer(storage, segment), schema, batch, field_lengths)

    # Whoosh calls `tell` several times for each term, which is fast only in memory.
    ram_storage = RamStorage()
    writer = codec.field_writer(ram_storage, segment)
    for name in sorted(inverted_fields):
        writer.start_field(name, schema[name])
        _write_terms(writer, inverted_fields[name], field_lengths[name])
        writer.finish_field()
    writer.close()
    copy_storage(ram_storage, storage)
    return segment


def _invert_urls(batch: AnalyzedBatch) -> InvertedField:
    """Return the `url` field, in which each page's URL is a term of all its sections."""
    section_count = len(batch.section_page_indices)
    section_offsets = compute_run_offsets(batch.section_page_indices)
    urls = [content.page.url for content in batch.contents]
    csr_arrays = (np.ones(section_count, int), np.arange(section_count), section_offsets)
    return InvertedField(urls, csr_array(csr_arrays, (len(urls), section_count)))


def _write_documents(writer: Any, schema: Any, batch: AnalyzedBatch, field_lengths: dict[str, IntArray]) -> None:
    """Write each section's stored fields and field lengths, and close `writer`."""
    section_offsets = compute_run_offsets(batch.section_page_indices)
    for section_id, page_index in enumerate(batch.section_page_indices.tolist()):
        page = batch.contents[page_index].page
        stored_values = {"url": page.url}
        if section_id == section_offsets[page_index]:
            stored_values["title"] = page.title
        writer.start_doc(section_id)
        for name in (*_SCORABLE_FIELDS, "url"):
            writer.add_field(name, schema[name], stored_values.get(name), int(field_lengths[name][section_id]))
        writer.finish_doc()
    writer.close()


def _write_terms(writer: Any, field: InvertedField, section_lengths: IntArray) -> None:
    """Write the postings of `field` in term order. `section_lengths` has shape (section_count,)."""
    used_term_ids = np.diff(field.counts.indptr).nonzero()[0].tolist()
    term_ids = sorted(used_term_ids, key=field.terms.__getitem__)
    sorted_rows = field.counts[term_ids]
    # An array's `data` is a memoryview, which yields Python integers without building a list.
    postings = zip(
        sorted_rows.indices.data, sorted_rows.data.data, repeat(b""), section_lengths[sorted_rows.indices].data
    )
    for term_id, posting_count in zip(term_ids, np.diff(sorted_rows.indptr).data, strict=True):
        writer.start_term(field.terms[term_id].encode())
        for section_id, frequency, payload, length in islice(postings, posting_count):
            writer.add(section_id, frequency, payload, length)
        writer.finish_term()


def commit_segments(directory: Path, segments: Sequence[Any], language: str) -> None:
    """Write the table of contents that makes an index of `segments`, whose files are in `directory`."""
    # Creating an index deletes any segments in its directory, so the table of contents is written elsewhere.
    with TemporaryDirectory(dir=directory.parent) as empty_directory:
        writer = index.create_in(empty_directory, _build_schema(language)).writer()
        writer.commit(mergetype=lambda _writer, _old_segments: list(segments))
        for toc_path in Path(empty_directory).glob("*.toc"):
            shutil.move(toc_path, directory)
    shutil.rmtree(directory / f"{_INDEX_NAME}.tmp", ignore_errors=True)  # the column writers' temporary directory


def list_segments(directory: Path) -> dict[str, Any]:
    """Return the Whoosh Segments of the index in `directory` by id. A segment's file names start with its id."""
    with index.open_dir(str(directory), readonly=True).reader() as index_reader:
        return {reader.segment().segment_id(): reader.segment() for reader, _ in index_reader.leaf_readers()}


def read_segment(directory: Path, segment: Any, language: str) -> dict[str, InvertedField]:
    """Read every field of `FieldPostings` from `segment`, a Whoosh Segment whose files are in `directory`."""
    storage = RamStorage()  # so that Whoosh's many small reads need no system call
    for path in directory.glob(f"{segment.segment_id()}.*"):
        with storage.create_file(path.name) as file:
            file.write(path.read_bytes())
    with SegmentReader(storage, _build_schema(language), segment) as reader:
        return {name: _read_field(reader, name) for name in _FIELD_NAMES}


def _read_field(reader: Any, field_name: str) -> InvertedField:
    """Read the terms and postings of `field_name` from `reader`, a Whoosh SegmentReader."""
    terms = []
    offsets = [0]
    section_ids = array("i")
    frequencies = array("f")
    has_deletions = reader.has_deletions()  # only a matcher skips deleted documents
    for term, term_info in reader.iter_field(field_name):
        if term_info.is_inlined() and not has_deletions:
            inlined_section_ids, inlined_frequencies, _ = term_info.inlined_postings()
            section_ids.extend(inlined_section_ids)
            frequencies.extend(inlined_frequencies)
        else:
            matcher = reader.postings(field_name, term)
            while matcher.is_active():
                section_ids.append(matcher.id())
                frequencies.append(matcher.weight())
                matcher.next()
        terms.append(term.decode())
        offsets.append(len(section_ids))
    csr_arrays = (np.array(frequencies, np.int32), np.array(section_ids, np.int32), offsets)
    return InvertedField(terms, csr_array(csr_arrays, (len(terms), reader.doc_count_all())))
