"""The text that the embedding model receives for each section, and the key under which its embedding is stored."""

from collections.abc import Iterable, Iterator
from itertools import chain

from indexer.arrays import HashArray, hash_texts
from indexer.models import Content

# In characters. Encoding time grows with the input, and the start of a section conveys most of its subject.
MAX_SECTION_INPUT_LENGTH = 450
MAX_SINGLE_SECTION_INPUT_LENGTH = 1100  # for a page that has only one section
_MAX_CONTEXT_LENGTH = 80  # for a heading, and for the title in every section but the first


def build_embedding_inputs(content: Content) -> Iterator[str]:
    """Yield the model's input for each section of `content`.

    A section alone may not state its subject, so the input starts with the page's title and the section's heading.
    """
    title = content.page.short_title
    max_length = MAX_SECTION_INPUT_LENGTH if len(content.sections) > 1 else MAX_SINGLE_SECTION_INPUT_LENGTH
    for section_index, section in enumerate(content.sections):
        heading = section.headings[-1] if section.headings else ""
        # The first slice avoids copying a long section, and is long enough to remove the two prefixes from.
        body = section.text[: 2 * max_length].removeprefix(f"{title}\n").removeprefix(f"{heading}\n")
        title_context = title if section_index == 0 else title[:_MAX_CONTEXT_LENGTH]
        heading_context = "" if heading == title else heading[:_MAX_CONTEXT_LENGTH]
        text = ". ".join(filter(None, (title_context, heading_context, body[:max_length])))
        yield " ".join(text.split())


def compute_embedding_keys(contents: Iterable[Content]) -> HashArray:
    """Return the hash of each section's input, of shape (section_count,).

    Embeddings are stored under these keys, so that no text is encoded twice.
    """
    return hash_texts(chain.from_iterable(map(build_embedding_inputs, contents)))
