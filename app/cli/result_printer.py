"""Prints the API's search and clustering responses as text for a terminal."""

from collections.abc import Mapping, Sequence

import click

from app.cli.output import format_count, sanitize_text
from app.request_schemas import TOP_HIT_COUNT
from app.response_schemas import Cluster, Hit, Quality, ScorePart, Search

MAX_FALLBACK_TITLE_LENGTH = 80  # the characters of its text that are printed for a document with no title


def print_search_response(response: Search, *, show_details: bool) -> None:
    """Print the hits, grouped by topic if there are at least two topics. `show_details` adds more metrics."""
    click.echo(f"{format_count(response['total'], 'result')} ({response['took_ms']:.1f} ms)")
    for note in response["notes"]:
        click.echo(sanitize_text(note))
    if response["corrected"]:
        click.echo(
            f"Searched for: {sanitize_text(response['corrected'])} (--correct false searches for what you typed)"
        )
    elif response["suggestion"]:
        click.echo(f"Did you mean: {sanitize_text(response['suggestion'])}")

    clusters = response["clusters"]
    topic_count = sum(not cluster["other"] for cluster in clusters)
    if topic_count > 1:
        _print_hits_by_cluster(response["hits"], clusters, show_details)
    else:
        for hit in response["hits"]:
            _print_hit(hit)
    if clusters:
        _print_quality(response["quality"], show_details)


def print_document_clusters(clusters: Sequence[Cluster], documents: Sequence[Mapping[str, str]]) -> None:
    """Print each cluster's label, and the title and URL of each of its `documents`."""
    for cluster in clusters:
        _print_cluster_heading(cluster)
        for document_index in cluster["hits"]:
            document = documents[document_index]
            title = document["title"] or document["text"][:MAX_FALLBACK_TITLE_LENGTH]
            click.echo(f"  {sanitize_text(title)}  {_style_url(document['url'])}")


def _print_hits_by_cluster(hits: Sequence[Hit], clusters: Sequence[Cluster], show_details: bool) -> None:
    """Print the top hits, and then each cluster with its remaining hits."""
    for hit in hits[:TOP_HIT_COUNT]:
        _print_hit(hit)
    for cluster in clusters:
        _print_cluster_heading(cluster)
        if show_details:
            click.echo(
                f"  intra-cluster similarity {cluster['intra_similarity']:.3f}, "
                f"dissimilarity {cluster['dissimilarity']:.3f}"
            )
        for hit_index, centroid_similarity in zip(cluster["hits"], cluster["centroid_similarity"], strict=True):
            if hit_index >= TOP_HIT_COUNT:
                _print_hit(hits[hit_index], centroid_similarity if show_details else None)


def _print_cluster_heading(cluster: Cluster) -> None:
    label = click.style(sanitize_text(f"{cluster['label']} ({cluster['size']})"), "blue", bold=True)
    key_terms = click.style(sanitize_text(", ".join(cluster["key_terms"])), dim=True)
    click.echo(f"\n{label}  {key_terms}")


def _print_quality(quality: Quality, show_details: bool) -> None:
    line = (
        f"Intra-cluster similarity {quality['avg_intra_similarity']:.3f}, "
        f"inter-cluster {quality['avg_inter_similarity']:.3f}"
    )
    if show_details:
        line += f", aggregate dissimilarity {quality['aggregate_dissimilarity']:.3f}"
        line += f", {quality['iterations']} iterations"
    click.echo(f"\n{line}")


def _print_hit(hit: Hit, centroid_similarity: float | None = None) -> None:
    """Print `hit`, unless it has no snippet, which means that the request does not display it."""
    if hit["snippet"] is None:
        return
    title = click.style(sanitize_text(hit["title"] or hit["url"]), bold=True)
    section = f" › {sanitize_text(hit['section'])}" if hit["section"] else ""
    click.echo(f"  {title}{section}")
    click.echo(f"    {_style_url(_get_section_url(hit))}  ({_format_annotations(hit, centroid_similarity)})")
    byline = ", ".join(value for value in (hit["date"], hit["fields"].get("author")) if value)
    if byline:
        click.echo(f"    {sanitize_text(byline)}")
    if hit["snippet"]:
        click.echo(f"    {sanitize_text(hit['snippet'])}")
    for component in hit.get("explanation", ()):
        _print_score_component(component)


def _get_section_url(hit: Hit) -> str:
    """Return the hit's URL with the fragment of its best section, unless the URL already has a fragment."""
    if "#" in hit["url"]:
        return hit["url"]
    _, separator, fragment = hit["link"].partition("#")
    return f"{hit['url']}{separator}{fragment}"


def _format_annotations(hit: Hit, centroid_similarity: float | None) -> str:
    annotations = [f"score {hit['score']:.3f}", f"cosine {hit['cosine']:.3f}"]
    if centroid_similarity is not None:
        annotations.append(f"centroid {centroid_similarity:.3f}")
    if hit["by_meaning"]:
        annotations.append("found by meaning")
    if hit["pinned"]:
        annotations.append("pinned")
    if hit["duplicates"]:
        annotations.append(f"{len(hit['duplicates']) + 1} copies")
    return ", ".join(annotations)


def _print_score_component(component: ScorePart) -> None:
    line = f"      {component['share']:.4f}  {sanitize_text(component['name'])}"
    if component["idf"] is not None:
        line += f" (tf {component['tf']}, idf {component['idf']:.3f})"
    click.echo(line)


def _style_url(url: str) -> str:
    return click.style(sanitize_text(url), "green")
