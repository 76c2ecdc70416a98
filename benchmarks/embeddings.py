"""Computing embeddings, compared with sentence-transformers, and updating an index that has them."""

import json
import random
import shutil
import sys
import time
from pathlib import Path

from benchmarks.harness.processes import MICROGOOGLE_COMMAND, measure_command, run_command
from benchmarks.harness.table import Table
from benchmarks.indexing import modify_pages
from indexer.analysis import model_loader
from indexer.analysis.embedding_inputs import build_embedding_inputs
from indexer.embedding import encode_texts
from indexer.ingest.summary import DEFAULT_MODEL
from indexer.models import Content
from indexer.workers import get_cpu_count

SECTION_COUNT = 2000
PEER_SCRIPT = Path(__file__).with_name("embeddings_peer.py")


def run_benchmark(workspace):
    """Time the encoder on two sites, and an update of 1% of `linux`."""
    _time_encoding(workspace)
    _time_update(workspace)


def _install_peer(workspace):
    """Install sentence-transformers in a venv, since it needs an older `tokenizers`, and return the interpreter."""
    environment = workspace.work_directory / "sentence-transformers"
    python = environment / "bin" / "python"
    if not environment.exists():
        run_command([sys.executable, "-m", "venv", environment])
        run_command([python, "-m", "pip", "install", "sentence-transformers"])
    return python


def _time_encoding(workspace):
    table = Table("Sections a second", "Ours", "sentence-transformers", "Ratio")
    encoder = model_loader.load_encoder(DEFAULT_MODEL, download=True)
    for site in ("postgresql", "linux"):
        corpus = workspace.open_backend(site).corpus
        all_texts = []
        for doc_id in range(corpus.page_count):
            all_texts += build_embedding_inputs(Content(corpus.get_page(doc_id), corpus.get_page_sections(doc_id)))
        texts = random.Random(0).sample(all_texts, SECTION_COUNT)

        start_time = time.perf_counter()
        assert sum(map(len, encode_texts(encoder, enumerate(texts)))) == SECTION_COUNT
        our_seconds = time.perf_counter() - start_time

        with workspace.create_temporary_directory() as directory:
            texts_path = directory / "texts.json"
            texts_path.write_text(json.dumps(texts))
            peer_command = [_install_peer(workspace), "-P", PEER_SCRIPT, texts_path, get_cpu_count()]
            peer_seconds = float(run_command(peer_command))
        table.print_row(site, SECTION_COUNT / our_seconds, SECTION_COUNT / peer_seconds, peer_seconds / our_seconds)


def _time_update(workspace):
    with workspace.create_temporary_directory() as directory:
        site = shutil.copytree(workspace.sites_directory / "linux", directory / "linux", symlinks=True)
        command = [*MICROGOOGLE_COMMAND, "index", site, "--index", directory / "index", "--model", DEFAULT_MODEL]
        build_seconds = measure_command(command).seconds
        modify_pages(site)
        update_seconds = measure_command(command).seconds
    table = Table("With embeddings", "A full build (s)", "1% changed (s)", "Ratio")
    table.print_row("linux", build_seconds, update_seconds, update_seconds / build_seconds)
