"""Conversion of the anydoc library's output to a `Document`. Only anydoc's local converter is ever called."""

from collections.abc import Iterable, Iterator

import anydoc

from indexer.analysis.analyzer import to_text_blocks
from indexer.errors import ParseError
from indexer.ingest import reasons
from indexer.ingest.readers.document import Document, join_row


def read_with_anydoc(data: bytes, kind: str) -> Document:
    """Read any format that anydoc detects, with its notes after its text. `kind` is used only in error messages."""
    try:
        anydoc_document = anydoc.to_document(data)
    except anydoc.EncryptedError:
        return Document(skip_reason=reasons.PASSWORD_REQUIRED)
    except anydoc.ResourceLimitError as error:
        raise ParseError("too large or too deeply nested to be read", f"({error.limit})") from error
    except anydoc.ConvertError as error:
        raise ParseError(f"a damaged {kind} file, or one of a very old version") from error
    anydoc_blocks = list(anydoc_document.blocks)
    for note in anydoc_document.notes:
        anydoc_blocks += note.blocks

    document = Document()
    for block in anydoc_blocks:
        if block.kind == "heading":
            document.add_heading(_join_inlines(block.content or ()), block.level or 1)
        else:
            document.blocks += to_text_blocks(_iter_lines([block]))
    document.title = document.get_opening_heading()
    return document


def _iter_lines(blocks: Iterable[anydoc.Block]) -> Iterator[str]:
    """Yield the text of each paragraph and table row in `blocks`, recursively."""
    for block in blocks:
        if table := block.table:
            yield from _iter_table_lines(table)
        elif item_list := block.list:
            for item in item_list.items:
                yield from _iter_lines(item.blocks)
        elif child_blocks := block.blocks:
            yield from _iter_lines(child_blocks)
        else:
            yield block.text or _join_inlines(block.content or ())


def _iter_table_lines(table: anydoc.Table) -> Iterator[str]:
    """Yield a line for each row of a data table, or for each cell of a table that is only used for layout."""
    for row in table.grid:
        cells = [" ".join(_iter_lines(slot.cell.blocks)) if slot.cell else "" for slot in row]
        if table.kind == "layout":
            yield from cells
        else:
            yield join_row(cells)


def _join_inlines(inlines: Iterable[anydoc.Inline]) -> str:
    """Return the text of `inlines`. One without text, such as an image, contributes its alt text between spaces."""
    texts = []
    for inline in inlines:
        text = inline.text or _join_inlines(inline.content or ())
        if not text and inline.kind != "anchor":
            text = f" {inline.alt or ''} "
        texts.append(text)
    return "".join(texts)
