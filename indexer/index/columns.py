"""Column storage of page attributes, for filtering, counting facets and collapsing duplicates."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from indexer.analysis.fields import MAX_FACET_VALUES, iter_facet_values
from indexer.arrays import BoolArray, IntArray, compute_offsets, downcast_unsigned, select_top_k_per_row
from indexer.index.array_record import ArrayRecord, StringArray
from indexer.models import Page
from indexer.urls import parse_url_version


@dataclass(frozen=True)
class CategoricalColumn(ArrayRecord):
    """A dictionary-encoded column of strings.

    Attributes:
        values: The `value_count` distinct values, sorted.
        codes: Shape (row_count,). Each row's value, as an index into `values`.
    """

    values: StringArray
    codes: IntArray

    @classmethod
    def from_values(cls, values: Sequence[str]) -> "CategoricalColumn":
        """Encode `values`, which has one item for each row."""
        code_by_value = {value: code for code, value in enumerate(sorted(set(values)))}
        distinct_values = StringArray.from_strings([value.encode() for value in code_by_value])
        return cls(distinct_values, np.array([code_by_value[value] for value in values], np.int32))

    def decode_counts(self, counts: IntArray) -> dict[str, int]:
        """Return the nonzero items of `counts`, of shape (value_count,), keyed by value."""
        return {self.values[code].decode(): int(counts[code]) for code in counts.nonzero()[0].tolist()}


class _FacetCodeGroups(NamedTuple):
    """The codes of a FacetColumn, grouped by value and by field. Each array has shape (value_count,)."""

    value_groups: IntArray  # the first code whose field and value are the same, ignoring case
    field_groups: IntArray  # the first code of the same field
    is_year: BoolArray


@dataclass(frozen=True)
class FacetColumn(ArrayRecord):
    """The values of the fields that are offered as filters. A page can have any number of them.

    Attributes:
        values: A row for each value of each page, in doc_id order: the field's name, a newline and the value.
        offsets: Shape (page_count + 1,). A page's rows are `offsets[doc_id] : offsets[doc_id + 1]`.
    """

    values: CategoricalColumn
    offsets: IntArray

    @classmethod
    def from_pages(cls, pages: Sequence[Page], field_names: Sequence[str]) -> "FacetColumn":
        """Collect the values that `pages` have for `field_names`."""
        values: list[str] = []
        value_counts: list[int] = []
        for page in pages:
            page_values = [
                sys.intern(f"{name}\n{value}") for name, value in iter_facet_values(page) if name in field_names
            ]
            values.extend(page_values)
            value_counts.append(len(page_values))
        return cls(CategoricalColumn.from_values(values), compute_offsets(value_counts))

    @cached_property
    def _code_groups(self) -> _FacetCodeGroups:
        """The group of each code, for `keep_top_values`."""
        encoded_values = self.values.values
        values = [encoded_values[code].decode() for code in range(len(encoded_values))]
        field_names = [value.partition("\n")[0] for value in values]
        return _FacetCodeGroups(
            value_groups=_find_first_indices(map(str.lower, values)),
            field_groups=_find_first_indices(field_names),
            is_year=np.array([name == "year" for name in field_names], bool),
        )

    def keep_top_values(self, counts: IntArray) -> IntArray:
        """Return `counts`, of shape (value_count,), with zeros for the values that are too rare to be listed.

        Every year is kept, and the MAX_FACET_VALUES most frequent values of each other field. This avoids
        decoding all the values, which is slow.
        """
        value_groups, field_groups, is_year = self._code_groups
        group_counts = np.bincount(value_groups, counts, len(value_groups))
        used_codes = np.flatnonzero(group_counts)
        top_indices, _ = select_top_k_per_row(field_groups[used_codes], group_counts[used_codes], MAX_FACET_VALUES)
        keep_mask = is_year.copy()
        keep_mask[used_codes[top_indices]] = True
        return counts * keep_mask[value_groups]


def _find_first_indices(keys: Iterable[str]) -> IntArray:
    """Return, for each of `keys`, the index of its first occurrence."""
    first_indices: dict[str, int] = {}
    return np.array([first_indices.setdefault(key, index) for index, key in enumerate(keys)], np.intp)


@dataclass(frozen=True)
class Columns(ArrayRecord):
    """The attributes of every page, by doc_id.

    Attributes:
        roots: Each page's `Page.root`.
        directories: Each page's `Page.directory`.
        kinds: Each page's `Page.kind`.
        facets: Each page's facet values.
        duplicate_group_ids: Shape (page_count,). Equal for pages that are duplicates of each other.
        has_duplicates: Shape (page_count,). Whether another page is in the same duplicate group.
        version_ages: Shape (page_count,). The number of versions in the collection that are newer than the one in
            the page's URL, or 0 if the URL has no version.
    """

    roots: CategoricalColumn
    directories: CategoricalColumn
    kinds: CategoricalColumn
    facets: FacetColumn
    duplicate_group_ids: IntArray
    has_duplicates: BoolArray
    version_ages: IntArray

    @classmethod
    def from_pages(
        cls, pages: Sequence[Page], duplicate_group_ids: IntArray, facet_names: Sequence[str] = ()
    ) -> "Columns":
        """Build the columns of `pages`. `duplicate_group_ids` has shape (page_count,)."""
        versions = [parse_url_version(page.url) for page in pages]
        newest_first = sorted(set(versions) - {()}, reverse=True)
        age_by_version = {version: age for age, version in enumerate(newest_first)}
        return cls(
            roots=CategoricalColumn.from_values([page.root for page in pages]),
            directories=CategoricalColumn.from_values([page.directory for page in pages]),
            kinds=CategoricalColumn.from_values([page.kind for page in pages]),
            facets=FacetColumn.from_pages(pages, facet_names),
            duplicate_group_ids=duplicate_group_ids,
            has_duplicates=np.bincount(duplicate_group_ids)[duplicate_group_ids] > 1,
            version_ages=downcast_unsigned(np.array([age_by_version.get(version, 0) for version in versions], int)),
        )
