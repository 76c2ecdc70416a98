"""The tags that filters match, from a page's fields, URL and id, and the selection of facets."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from indexer.analysis.analyzer import normalize_text, normalize_token, split_words
from indexer.models import Page, make_site_and_type_tags, make_site_tag, make_type_tag

MAX_FACET_VALUE_LENGTH = 80  # characters
MAX_EXACT_VALUE_LENGTH = 300  # characters
MAX_FACETS = 12
MAX_FACET_VALUES = 50
# These fields are facets even if their values do not repeat.
STANDARD_FACETS = ("year", "author", "tags", "lang")
EMAIL_ADDRESS_PATTERN = re.compile(r"(?<![\w.+'%=-])[\w.+'%=-]++@[\w-]++(?:\.[\w-]++)+")
_NUMERIC_DATE = re.compile(r"\d[-/.]\d\d?[-/.]\d\d")


@dataclass(frozen=True)
class FacetConfig:
    """The threshold for offering a field as a facet."""

    # The maximum ratio of a field's distinct values to all its occurrences.
    max_distinct_value_ratio: float = 0.75


FACET_CONFIG = FacetConfig()


def get_page_fields(page: Page) -> dict[str, list[str]]:
    """Return the fields of `page`, with a `year` from its date unless it has a field of that name."""
    derived_fields = {"year": [page.date[:4]]} if page.date else {}
    return derived_fields | page.fields


def normalize_field_name(name: str) -> str:
    """Return the field `name` as it is written in a query: `Unit Price` becomes `unit_price`."""
    return re.sub(r"\W+", "_", name.lower()).strip("_") or name


def make_value_tag(name: str, value: str) -> str:
    """Return the tag of the pages whose field `name` equals `value`, ignoring case and extra whitespace."""
    normalized_value = " ".join(value.lower().split())
    return f"{normalize_field_name(name)}={normalized_value}"


def make_word_tags(name: str, value: str) -> list[str]:
    """Return a tag for each word of `value` in the field `name`, or its value tag if it has no words, as in "+"."""
    words, _ = split_words(value)
    if not words:
        return [make_value_tag(name, value[:MAX_EXACT_VALUE_LENGTH])]
    normalized_name = normalize_field_name(name)
    return [f"{normalized_name}~{normalize_token(word)}" for word in words]


def make_address_tag(name: str, address: str) -> str:
    """Return the tag of the pages whose field `name` contains exactly this email `address`."""
    return f"{normalize_field_name(name)}@{address.lower()}"


def make_field_tag(name: str) -> str:
    """Return the tag of the pages that have the field `name`."""
    return f"field:{normalize_field_name(name)}"


def make_url_tag(url: str) -> str:
    """Return the tag of the page whose `numbered_url` is `url`."""
    return f"url:{url}"


def make_id_tag(text: str) -> str:
    """Return the tag of the records whose id has exactly the words of `text`."""
    return f"id:{normalize_text(text)}"


def make_filter_tags(page: Page) -> set[str]:
    """Return the tags of every filter that `page` matches. A field named `site` or `type` adds to those filters."""
    tags = set(make_site_and_type_tags(page))
    tags.update(map(make_site_tag, page.fields.get("site", ())))
    tags.update(map(make_type_tag, page.fields.get("type", ())))
    for name, values in get_page_fields(page).items():
        tags.add(make_field_tag(name))
        for value in values:
            tags.update(make_word_tags(name, value))
            if len(value) <= MAX_EXACT_VALUE_LENGTH:
                tags.add(make_value_tag(name, value))
            if "@" in value:
                tags.update(make_address_tag(name, address) for address in EMAIL_ADDRESS_PATTERN.findall(value))
    if page.numbered_url:
        tags.add(make_url_tag(page.numbered_url))
    if page.kind == "record" and page.identifier:
        tags.add(make_id_tag(page.identifier))
    return tags


def iter_facet_values(page: Page) -> Iterator[tuple[str, str]]:
    """Yield `(field_name, value)` for each field value of `page` that is short enough to list in a facet."""
    for name, values in get_page_fields(page).items():
        for value in values:
            if len(value) <= MAX_FACET_VALUE_LENGTH:
                yield name, value


def choose_facets(value_counts: Iterable[tuple[tuple[str, str], int]]) -> list[str]:
    """Return the fields to offer as facets: STANDARD_FACETS, then those whose values repeat, most frequent first.

    `value_counts` has pairs from `iter_facet_values`, each with a page count. A pair may occur more than once.
    """
    occurrence_counts = Counter[str]()
    value_hashes = defaultdict[str, set[int]](set)
    for (name, value), page_count in value_counts:
        if not _NUMERIC_DATE.search(value):  # The `year` facet covers dates.
            occurrence_counts[name] += page_count
            value_hashes[name].add(hash(value.lower()))
    if len(value_hashes["lang"]) < 2:  # Every page has a language, so a single one would filter nothing.
        del occurrence_counts["lang"]

    standard_facets = [name for name in STANDARD_FACETS if name in occurrence_counts]
    other_facets = [
        name
        for name, count in occurrence_counts.items()
        if name not in STANDARD_FACETS and len(value_hashes[name]) <= FACET_CONFIG.max_distinct_value_ratio * count
    ]
    other_facets.sort(key=lambda name: (-occurrence_counts[name], name))
    return (standard_facets + other_facets)[:MAX_FACETS]
