"""Export of every hit of a search as CSV, with its topic, date and fields."""

import csv
import io
import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from app import service
from app.models import Results
from app.request_schemas import SearchRequest, SimilarRequest
from app.serializers import serialize_fields
from app.topics.collection_topics import assign_to_nearest_topics
from clustering.base import OTHER, Partition
from indexer.models import FIELDS_ANCHOR, Section
from indexer.search.backend import Backend, Window
from indexer.search.hits import Hits

FREQUENT_COLUMN_COUNT = 60  # the number of most frequent columns that are always kept
MIN_FILLED_FRACTION = 0.05  # any other field needs a value in this fraction of the rows to get a column
SCORE_DECIMALS = 6

_STANDARD_COLUMNS = ("rank", "topic", "title", "url", "score", "cosine", "pagerank", "snippet", "duplicates", "date")
_RARE_FIELDS_COLUMN = "Other fields"  # field names are in lower case, so none collides with this
_CONTROL_CHARACTER = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")
_FORMULA = re.compile(r"\s*(?!-[\d.,]+\Z)[=+@-]")  # a negative number is not a formula

_Row = dict[str, object]  # by column name


class CsvExport(NamedTuple):
    """The CSV of a request's hits."""

    text: str
    row_count: int
    hit_count: int  # of the request, exported or not

    @property
    def is_truncated(self) -> bool:
        """Whether some hits were not exported."""
        return self.row_count < self.hit_count


def export_hits(backend: Backend, request: SearchRequest | SimilarRequest, max_hits: int = sys.maxsize) -> CsvExport:
    """Export up to `max_hits` hits of `request`.

    If the request opens a topic, only its hits are exported. Otherwise the hits past `top_n` follow the clustered
    ones, each under the nearest topic.
    """
    full_window = Window(0, max(1, min(max_hits, backend.max_exported_hits, backend.summary.page_count)))
    results = service.search(backend, request, full_window if request.is_flat_list else None, include_facets=False)
    rows = _build_rows(results, results.drilldown.get_list_order(), _get_topic_labels(results))
    hit_count = len(rows) if results.drilldown.breadcrumbs else results.hits.total_count

    if not request.is_flat_list and hit_count > len(rows):
        # A remote backend's candidates depend on the window, so the full list needs its own search.
        list_request = request.model_copy(update={"all": True, "page": 1})
        full_results = service.search(backend, list_request, full_window, include_facets=False)
        labels = _label_unclustered_hits(results, full_results.hits)
        for row in _build_rows(full_results, list(labels), labels):
            row["rank"] = len(rows) + 1
            rows.append(row)

    columns = _select_columns(rows)
    cells = (_build_cells(row, columns) for row in rows)
    return CsvExport(format_csv(list(columns), cells), len(rows), hit_count)


def _get_topic_labels(results: Results) -> dict[int, str]:
    """Return the topic label of each clustered hit, by its index. In an open topic, all have that topic's label."""
    breadcrumbs = results.drilldown.breadcrumbs
    labels = {}
    for topic in results.drilldown.topics:
        label = breadcrumbs[-1].topic.label if breadcrumbs else topic.label
        labels.update(dict.fromkeys(topic.members, label))
    return labels


def _label_unclustered_hits(clustered: Results, all_hits: Hits) -> dict[int, str]:
    """Return the label of the nearest topic for each of `all_hits` that is not in `clustered`, by its index."""
    topics = clustered.drilldown.topics
    # The two searches may have different corpora, so their hits are matched by URL.
    indices_by_url = {page.url: index for index, page in enumerate(all_hits.get_pages())}
    clustered_urls = [page.url for page in clustered.hits.get_pages()]
    assignments = {}
    for topic_index, topic in enumerate(topics):
        for member in topic.members:
            index = indices_by_url.get(clustered_urls[member])
            if index is not None:
                assignments[index] = OTHER if topic.is_other else topic_index

    partition = Partition(np.array(list(assignments.values()), int), sum(not topic.is_other for topic in topics))
    clustered_indices = np.array(list(assignments), int)
    nearest_topics = assign_to_nearest_topics(all_hits.corpus, all_hits.doc_ids, clustered_indices, partition)
    labels = {topic_index: topic.label for topic_index, topic in enumerate(topics)}
    labels[OTHER] = "Other"
    return {index: labels[nearest_topics[index]] for index in range(len(all_hits)) if index not in assignments}


def _build_rows(results: Results, hit_indices: Sequence[int], labels: Mapping[int, str]) -> list[_Row]:
    """Return a row for each of the hits at `hit_indices`. `labels` has their topics, by the same indices."""
    hits = results.hits.take(hit_indices)
    undisplayed_indices = [index for index, hit in enumerate(hits) if hit.doc_id not in results.snippets]
    snippets = {**results.snippets, **service.build_snippets(hits.take(undisplayed_indices), results.highlighter)}
    cosines = hits.compute_cosines().tolist()
    pageranks = hits.get_pageranks(results.request.damping).tolist()
    duplicate_urls = hits.get_duplicate_urls()
    rows = []
    for index, hit in enumerate(hits):
        page = hits.texts.get_page(hit.doc_id)
        row: _Row = {
            "rank": hit.rank,
            "topic": labels.get(hit_indices[index], ""),
            "title": page.title,
            "url": page.url,
            "score": round(hit.score, SCORE_DECIMALS),
            "cosine": round(cosines[index], SCORE_DECIMALS),
            "pagerank": pageranks[index],
            "snippet": snippets[hit.doc_id].text,
            "duplicates": " ".join(duplicate_urls[index]),
            "date": page.date,
        }
        for name, value in serialize_fields(page).items():
            column = f"{name} (field)" if name in _STANDARD_COLUMNS else name
            row[column] = value
        if page.kind == "record":
            text = _join_record_text(hits.corpus.get_page_sections(hit.doc_id))
            if text:
                row["text"] = text
        rows.append(row)
    return rows


def _join_record_text(sections: Iterable[Section]) -> str:
    """Return a record's text, without the sections that hold its fields."""
    return "".join(section.text for section in sections if section.anchor != FIELDS_ANCHOR).rstrip()


def _select_columns(rows: list[_Row]) -> dict[str, None]:
    """Return the column names, as an ordered set. It ends with _RARE_FIELDS_COLUMN if any field has no column.

    If each row has unique fields, a column for each would make the table's size quadratic in the row count.
    """
    row_counts = Counter[str]()
    for row in rows:
        row_counts.update(row.keys())
    most_frequent = {name for name, _ in row_counts.most_common(FREQUENT_COLUMN_COUNT)}
    columns = dict.fromkeys(_STANDARD_COLUMNS)
    for name, row_count in row_counts.items():
        if name in most_frequent or row_count >= MIN_FILLED_FRACTION * len(rows):
            columns[name] = None
    if len(columns) < len(row_counts):
        columns[_RARE_FIELDS_COLUMN] = None
    return columns


def _build_cells(row: _Row, columns: Mapping[str, None]) -> list[object]:
    """Return the cells of `row` in the order of `columns`. Fields that have no column share one cell, as JSON."""
    rare_fields = {name: value for name, value in row.items() if name not in columns}
    if rare_fields:
        row = {**row, _RARE_FIELDS_COLUMN: json.dumps(rare_fields, ensure_ascii=False)}
    return [row.get(name, "") for name in columns]


def format_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return CSV in which no text can act as a formula in a spreadsheet, or as a command in a terminal."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    for row in (header, *rows):
        writer.writerow([_escape_cell(cell) if isinstance(cell, str) else cell for cell in row])
    return buffer.getvalue()


def _escape_cell(text: str) -> str:
    """Replace control characters, and prefix an apostrophe if a spreadsheet would read `text` as a formula."""
    text = _CONTROL_CHARACTER.sub("\ufffd", text)
    return f"'{text}" if _FORMULA.match(text) else text
