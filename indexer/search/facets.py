"""Collapsing of duplicate pages into one hit, and facet counts over the collapsed hits."""

from collections import Counter

import numpy as np

from indexer.analysis.fields import MAX_FACET_VALUES, STANDARD_FACETS
from indexer.arrays import BoolArray, FloatArray, IntArray, compute_run_offsets, concatenate_ranges, sort_unique_values
from indexer.index.columns import CategoricalColumn, Columns
from indexer.search.backend import FacetCounts

_ALWAYS_LISTED_FACETS = ("site", "type", "year")  # listed even if they have no value
_UNTRUNCATED_FACETS = ("site", "year")


def collapse_duplicates(columns: Columns, doc_ids: IntArray, scores: FloatArray) -> IntArray:
    """Return the sorted indices in `doc_ids` of the pages that have no duplicate, and of one page of each group.

    That page is the group's newest version. Ties go to the highest of `scores`, which has the shape of `doc_ids`.
    """
    keep_mask = ~columns.has_duplicates[doc_ids]
    duplicate_indices = np.flatnonzero(~keep_mask)
    duplicate_ids = doc_ids[duplicate_indices]
    duplicate_scores = scores[duplicate_indices].astype(np.float32)
    group_ids = columns.duplicate_group_ids[duplicate_ids]
    order = np.lexsort((duplicate_ids, -duplicate_scores, columns.version_ages[duplicate_ids], group_ids))
    group_starts = compute_run_offsets(group_ids[order])[:-1]
    keep_mask[duplicate_indices[order[group_starts]]] = True
    return np.flatnonzero(keep_mask)


def count_collapsed_hits(columns: Columns, doc_ids: IntArray) -> int:
    """Return the number of pages in `doc_ids`, counting each group of duplicates once."""
    has_duplicates = columns.has_duplicates[doc_ids]
    group_count = len(sort_unique_values(columns.duplicate_group_ids[doc_ids[has_duplicates]]))
    return int((~has_duplicates).sum()) + group_count


def count_facets(columns: Columns, doc_ids: IntArray) -> FacetCounts:
    """Count the pages in `doc_ids` by facet value.

    Duplicates in two directories are one hit in the total, and one hit in each directory.
    """
    group_ids = columns.duplicate_group_ids[doc_ids].astype(np.int64)
    has_duplicates = columns.has_duplicates[doc_ids]

    def count_column(column: CategoricalColumn) -> dict[str, int]:
        return column.decode_counts(_count_codes(column, doc_ids, group_ids, has_duplicates))

    # A page may have any number of field values.
    facets = columns.facets
    value_counts = facets.offsets[doc_ids + 1] - facets.offsets[doc_ids]
    value_indices = concatenate_ranges(facets.offsets[doc_ids], value_counts)
    field_counts = _count_codes(
        facets.values, value_indices, group_ids.repeat(value_counts), has_duplicates.repeat(value_counts)
    )
    return FacetCounts(
        hit_count=count_collapsed_hits(columns, doc_ids),
        roots=count_column(columns.roots),
        directories=count_column(columns.directories),
        kinds=count_column(columns.kinds),
        fields=facets.values.decode_counts(facets.keep_top_values(field_counts)),
    )


def _count_codes(
    column: CategoricalColumn, indices: IntArray, group_ids: IntArray, has_duplicates: BoolArray
) -> IntArray:
    """Return how often each value of `column` occurs at `indices`, counting it once for a group of duplicates.

    The three arrays have the same shape, and the result has shape (len(column.values),).
    """
    codes = column.codes[indices]
    code_count = len(column.values)
    if has_duplicates.any():
        group_code_pairs = sort_unique_values(group_ids[has_duplicates] * code_count + codes[has_duplicates])
        codes = np.append(codes[~has_duplicates], group_code_pairs % code_count)
    return np.bincount(codes, minlength=code_count)


def build_facet_lists(facet_counts: FacetCounts) -> dict[str, dict[str, int]]:
    """Return each facet's values with their hit counts, in descending order of count.

    The `site` facet lists sites if the hits come from several, and otherwise directories.
    """
    has_several_sites = len(facet_counts.roots.keys() - {""}) > 1
    counters = {
        "site": Counter(facet_counts.roots if has_several_sites else facet_counts.directories),
        "type": Counter(facet_counts.kinds),
    }
    for name in STANDARD_FACETS:
        counters[name] = Counter()
    leading_names = list(counters)

    # Filters ignore case, so values that differ only in case are merged under the most frequent spelling.
    spellings: dict[str, str] = {}
    for field, count in sorted(facet_counts.fields.items(), key=lambda item: (-item[1], item[0])):
        name, _, value = field.partition("\n")
        spelling = spellings.setdefault(field.lower(), value)
        counters.setdefault(name, Counter())[spelling] += count

    facet_lists = {}
    for name in [*leading_names, *sorted(counters.keys() - leading_names)]:
        if counters[name] or name in _ALWAYS_LISTED_FACETS:
            max_values = None if name in _UNTRUNCATED_FACETS else MAX_FACET_VALUES
            facet_lists[name] = _list_top_values(counters[name], max_values)
    return facet_lists


def _list_top_values(counts: Counter[str], max_values: int | None) -> dict[str, int]:
    """Return up to `max_values` non-empty values of `counts`, by descending count and then alphabetically."""
    values = sorted(counts.keys() - {""}, key=lambda value: (-counts[value], value))
    return {value: counts[value] for value in values[:max_values]}
