"""The Whoosh index and the arrays derived from it. Each part is a class that writes and reads its own files.

Shapes in this package are given in these dimensions:

- `page_count`: pages, which are numbered by `doc_id` in URL order.
- `section_count`: sections, which are numbered consecutively across pages.
- `position_count`: word positions, which are numbered consecutively across sections.
- `term_count`: distinct terms. A term is held as its 64-bit hash, or as a `term_id`, an index into sorted hashes.
- `posting_count`: pairs of a term and a section or page that contains it.
"""

# Increment this when these files or the analyzer change. An older index is then rebuilt from its page store.
INDEX_FORMAT = 3
