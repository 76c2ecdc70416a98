"""The peer stacks: Flask apps that cluster each hit's title and first 300 characters, or its embedding.

They run on Granian, as MicroGoogle does, and do less work: the snippet is the start of the page, with no
highlighting, and the clusters have no labels.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import lancedb
import numpy as np
import tantivy
from flask import Flask, request
from lancedb.index import FTS
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from whoosh import analysis, fields, index, qparser

from benchmarks.harness.processes import find_free_port, run_server
from indexer.analysis import model_loader
from indexer.analysis.embedding_inputs import MAX_SINGLE_SECTION_INPUT_LENGTH
from indexer.ingest.summary import DEFAULT_MODEL

CLUSTER_COUNT = 8
SNIPPET_LENGTH = 300
PAGE_TEMPLATE = """<!doctype html><title>{{ query }}</title><form><input name="q" value="{{ query }}"></form>
{% for hits in clusters %}<h2>Cluster {{ loop.index }} ({{ hits|length }})</h2><ol>{% for hit in hits[:3] %}
<li><a href="{{ hit.url }}">{{ hit.title }}</a> <cite>{{ hit.url }}</cite>
<p>{{ hit.snippet }}</p>{{ '%.3f' % hit.score }}</li>
{% endfor %}</ol>{% endfor %}"""


class Peer(NamedTuple):
    """The functions of one peer stack."""

    build_index: Callable  # (directory, pages)
    open_searcher: Callable  # (directory) -> a function from (query, hit_count) to hits
    cluster_hits: Callable  # (hits) -> assignments, of shape (hit_count,)


def _make_record(page):
    return {
        "url": page["url"],
        "title": page["title"],
        "snippet": page["text"][:SNIPPET_LENGTH],
        "content": f"{page['title']} {page['text']}",
    }


def _build_tantivy_index(directory, pages):
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("content", tokenizer_name="en_stem")
    builder.add_bytes_field("stored", stored=True)
    directory.mkdir(parents=True)
    writer = tantivy.Index(builder.build(), str(directory)).writer(num_threads=1, heap_size=1_000_000_000)
    for record in map(_make_record, pages):
        stored_fields = "\0".join((record["url"], record["title"], record["snippet"])).encode()
        writer.add_document(tantivy.Document(content=record["content"], stored=stored_fields))
    writer.commit()
    writer.wait_merging_threads()


def _build_whoosh_index(directory, pages):
    content_field = fields.TEXT(analysis.StemmingAnalyzer(), phrase=False)
    schema = fields.Schema(url=fields.STORED, title=fields.STORED, snippet=fields.STORED, content=content_field)
    directory.mkdir(parents=True)
    with index.create_in(str(directory), schema).writer(limitmb=1024) as writer:
        for record in map(_make_record, pages):
            writer.add_document(**record)


def _build_lancedb_index(directory, pages):
    """Index one embedding for each page, computed with our model and encoder."""
    encoder = model_loader.load_encoder(DEFAULT_MODEL, download=True)
    records = [_make_record(page) for page in pages]
    for record in records:
        record["vector"] = encoder.encode(record["content"][:MAX_SINGLE_SECTION_INPUT_LENGTH])
    lancedb.connect(directory).create_table("pages", records).create_index("content", config=FTS())


def _open_tantivy_searcher(directory):
    tantivy_index = tantivy.Index.open(directory)
    searcher = tantivy_index.searcher()

    def search(query, hit_count):
        hits = []
        for score, address in searcher.search(tantivy_index.parse_query(query, ["content"]), hit_count).hits:
            url, title, snippet = searcher.doc(address)["stored"][0].decode().split("\0")
            hits.append({"url": url, "title": title, "snippet": snippet, "score": score})
        return hits

    return search


def _open_whoosh_searcher(directory):
    whoosh_index = index.open_dir(directory)
    searcher = whoosh_index.searcher()
    parser = qparser.QueryParser("content", whoosh_index.schema, group=qparser.OrGroup)

    def search(query, hit_count):
        return [{**hit.fields(), "score": hit.score} for hit in searcher.search(parser.parse(query), limit=hit_count)]

    return search


def _open_lancedb_searcher(directory):
    table = lancedb.connect(directory).open_table("pages")
    encoder = model_loader.load_encoder(DEFAULT_MODEL)

    def search(query, hit_count):
        hybrid_query = table.search(query_type="hybrid").vector(encoder.encode(query)).text(query)
        results = hybrid_query.select(["url", "title", "snippet", "vector"]).limit(hit_count).to_arrow()
        vectors = results["vector"].combine_chunks().flatten().to_numpy().reshape(len(results), -1)
        hits = results.drop_columns("vector").to_pylist()
        return [
            hit | {"score": hit["_relevance_score"], "vector": vector}
            for hit, vector in zip(hits, vectors, strict=True)
        ]

    return search


def build_dendrogram(cosines):
    """Return SciPy's average-link linkage matrix for `cosines`, of shape (hit_count, hit_count)."""
    return linkage(squareform(np.maximum(1 - cosines, 0), checks=False), "average")


def cluster_by_average_link(texts):
    """Return the assignments of `texts` to CLUSTER_COUNT clusters, by their TF-IDF vectors."""
    vectors = TfidfVectorizer(stop_words="english").fit_transform(texts)
    return fcluster(build_dendrogram((vectors @ vectors.T).toarray()), CLUSTER_COUNT, "maxclust")


def _get_texts(hits):
    return [f"{hit['title']} {hit['snippet']}" for hit in hits]


def _cluster_hits_by_average_link(hits):
    return cluster_by_average_link(_get_texts(hits))


def _cluster_hits_by_kmeans(hits):
    vectors = TfidfVectorizer(stop_words="english").fit_transform(_get_texts(hits))
    return KMeans(min(CLUSTER_COUNT, len(hits)), n_init=1, random_state=0).fit_predict(vectors)


def _cluster_hits_by_embeddings(hits):
    vectors = np.array([hit["vector"] for hit in hits])
    return fcluster(build_dendrogram(vectors @ vectors.T), CLUSTER_COUNT, "maxclust")


PEERS = {
    "tantivy": Peer(_build_tantivy_index, _open_tantivy_searcher, _cluster_hits_by_average_link),
    "whoosh": Peer(_build_whoosh_index, _open_whoosh_searcher, _cluster_hits_by_kmeans),
    "lancedb": Peer(_build_lancedb_index, _open_lancedb_searcher, _cluster_hits_by_embeddings),
}


def build_peer_index(workspace, peer_name, site):
    """Index `site` with a peer, unless that is already done, and return the index's directory."""
    directory = workspace.work_directory / peer_name / site
    if not directory.exists():
        PEERS[peer_name].build_index(directory, workspace.read_pages(site))
    return directory


def create_app():
    """Return the Flask app for the index at $PEER_INDEX, whose parent directory names the peer."""
    directory = os.environ["PEER_INDEX"]
    peer = PEERS[Path(directory).parent.name]
    search = peer.open_searcher(directory)
    app = Flask(__name__)
    template = app.jinja_env.from_string(PAGE_TEMPLATE)

    @app.get("/search")
    def render_results():
        hits = search(request.args["q"], int(request.args["top_n"]))
        clusters = defaultdict(list)
        for cluster_id, hit in zip(peer.cluster_hits(hits), hits, strict=True):
            clusters[cluster_id].append(hit)
        return template.render(query=request.args["q"], clusters=clusters.values())

    @app.get("/healthz")
    def check_health():
        return "ok"

    return app


def serve_peer(workspace, peer_name, site):
    """Return a context manager that runs a peer's server on `site`, and yields a `Client`."""
    port = find_free_port()
    options = ["--interface", "wsgi", "--factory", "--port", port, "--blocking-threads", 1]
    command = [sys.executable, "-m", "granian", *options, "benchmarks.peers:create_app"]
    environment = os.environ | {"PEER_INDEX": str(build_peer_index(workspace, peer_name, site))}
    return run_server(command, port, env=environment)
