"""Synthetic documents on three known themes, for tests of clustering and labeling."""

import random

from microgoogle import cluster_documents
from tests.support.factories import make_random_text

# Maps each theme's phrase, which is also its expected label, to its vocabulary.
THEMES = {
    "grey seal pups": "beach colony moult blubber rookery weaned tide mothers fur",
    "wax seal stamps": "envelope brass letter melted monogram ribbon handle invitation candle",
    "tractor engines": "diesel plough gearbox hydraulic field tyres furrow axle harvest",
}
_TEXT_TEMPLATE = "We saw the {} near the {}, with a {} and some {}. The {} was by the {}."


def make_theme_documents(theme, count, title_suffix=""):
    """Return `count` documents, each with the phrase `theme` and five words of its vocabulary."""
    rng = random.Random(theme)
    vocabulary = THEMES[theme].split()
    documents = []
    for index in range(count):
        title_word = make_random_text(f"{theme}{index}", 1).title()
        text = _TEXT_TEMPLATE.format(theme, *rng.sample(vocabulary, 5))
        documents.append({"title": f"{title_word} notes{title_suffix}", "text": text})
    return documents


def make_documents_for_all_themes(count_per_theme, title_suffix=""):
    """Return `count_per_theme` documents for each of THEMES, in that order."""
    documents = []
    for theme in THEMES:
        documents.extend(make_theme_documents(theme, count_per_theme, title_suffix))
    return documents


def group_by_label(documents, query="", **parameters):
    """Cluster `documents`, and return a dict that maps each cluster's label to its documents' indices."""
    clusters = cluster_documents(documents, query, **parameters)["clusters"]
    return {cluster["label"]: cluster["hits"] for cluster in clusters}
