"""Patterns across page titles: the site name that a template adds to each, and series such as release notes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from indexer.analysis.analyzer import normalize_text


@dataclass(frozen=True)
class TitleConfig:
    """The thresholds for detecting site names and series. Counts and fractions are of distinct titles."""

    # A prefix or suffix is stripped as the site name if it reaches both minimums. One that only some titles have
    # may be their subject, and must stay searchable.
    min_strip_count: int = 3
    min_strip_fraction: float = 0.9
    # A suffix that reaches both of these is excluded from topic labels, even if it is not stripped.
    min_name_count: int = 6
    min_name_fraction: float = 0.4
    # The maximum number of separated parts in a prefix or suffix.
    max_affix_parts: int = 4
    min_series_size: int = 5


TITLE_CONFIG = TitleConfig()

_SEPARATOR = re.compile(r"( [-–—|·•»«/]{1,2} | :: |: |[｜|])")
_NUMBER = re.compile(r"\b(?:[A-Z]\.)?\d[\d.-]*\b")
_VERSION_OR_YEAR = re.compile(r"\d\.\d+(?![\d.]*\. )|\b(?:19|20)\d\d\b")


@dataclass(frozen=True)
class SiteNames:
    """The site names in the titles of one site."""

    prefixes: frozenset[str]  # to strip, with their separators
    suffixes: frozenset[str]
    names: list[str]  # to exclude from topic labels, without separators

    @classmethod
    def from_titles(cls, titles: Sequence[str]) -> "SiteNames":
        """Detect the site names among `titles`."""
        unique_titles = set(titles)
        prefix_counts: Counter[str] = Counter()
        suffix_counts: Counter[str] = Counter()
        for title in filter(_SEPARATOR.search, unique_titles):
            title_prefixes, title_suffixes = _list_affixes(title)
            prefix_counts.update(title_prefixes[-1:])  # only the shortest
            suffix_counts.update(title_suffixes)
        prefixes = _select_affixes_to_strip(prefix_counts, unique_titles)
        suffixes = _select_affixes_to_strip(suffix_counts, unique_titles)

        min_count = max(TITLE_CONFIG.min_name_count, TITLE_CONFIG.min_name_fraction * len(unique_titles))
        frequent_suffixes = {suffix for suffix, count in suffix_counts.items() if count >= min_count}
        names = sorted(map(_remove_separators, prefixes | suffixes | frequent_suffixes))
        return cls(prefixes, suffixes, names)

    def strip_site_name(self, title: str) -> str:
        """Return `title` without the site name, or unchanged if nothing else would remain."""
        if not self.prefixes and not self.suffixes:
            return title
        title_prefixes, title_suffixes = _list_affixes(title)
        longest_prefix = next((prefix for prefix in title_prefixes if prefix in self.prefixes), "")
        longest_suffix = next((suffix for suffix in title_suffixes if suffix in self.suffixes), "")
        return title.removesuffix(longest_suffix).removeprefix(longest_prefix) or title


def normalize_title_variants(title: str) -> tuple[str, str]:
    """Return the two normalized queries that match `title` exactly: all of it, and the part before its last suffix."""
    _, suffixes = _list_affixes(title)
    main_title = title.removesuffix(suffixes[-1]) if suffixes else title
    return normalize_text(title), normalize_text(main_title)


def detect_title_series(titles: Sequence[str]) -> list[bool]:
    """Return, for each title, whether it differs only in its numbers from several that have a version or a year."""
    templates = {title: _NUMBER.sub("", title) for title in set(titles) if _NUMBER.search(title)}
    series_sizes = Counter(template for title, template in templates.items() if _VERSION_OR_YEAR.search(title))
    return [title in templates and series_sizes[templates[title]] >= TITLE_CONFIG.min_series_size for title in titles]


def _list_affixes(title: str) -> tuple[list[str], list[str]]:
    """Return the `(prefixes, suffixes)` of `title` that could be a site name, with their separators, longest first."""
    parts_and_separators = _SEPARATOR.split(title)  # These alternate.
    max_part_count = min(len(parts_and_separators) // 2, TITLE_CONFIG.max_affix_parts)
    prefixes = []
    suffixes = []
    for part_count in range(max_part_count, 0, -1):
        item_count = 2 * part_count
        prefixes.append("".join(parts_and_separators[:item_count]))
        if parts_and_separators[-item_count] != ": ":  # What follows a colon is a subtitle.
            suffixes.append("".join(parts_and_separators[-item_count:]))
    return prefixes, suffixes


def _select_affixes_to_strip(affix_counts: Counter[str], unique_titles: set[str]) -> frozenset[str]:
    """Return the affixes that nearly all of `unique_titles` have."""
    min_count = max(TITLE_CONFIG.min_strip_count, TITLE_CONFIG.min_strip_fraction * len(unique_titles))
    affixes = set()
    for affix, count in affix_counts.items():
        # The title of a home page is often the site name alone, which counts as one more occurrence.
        has_home_page = count >= TITLE_CONFIG.min_strip_count and _remove_separators(affix) in unique_titles
        if count + int(has_home_page) >= min_count:
            affixes.add(affix)
    return frozenset(affixes)


def _remove_separators(affix: str) -> str:
    """Return `affix` with each separator replaced by a space, and stripped."""
    return _SEPARATOR.sub(" ", affix).strip()
