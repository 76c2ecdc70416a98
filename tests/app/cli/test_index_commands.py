"""Indexing and checking survive corrupt model files, a missing onnxruntime and a read-only index."""

import os
import shutil
from pathlib import Path

from indexer.analysis import model_loader
from tests.support.permissions import make_read_only
from tests.support.servers import run_command

FILES = {"a.txt": "heron one", "drafts/b.txt": "heron two", "old/c.txt": "heron three"}


def test_corrupt_embedding_journal_is_recreated(collection, model):
    collection.index_files({"a.txt": "Automobile maintenance for all vehicles"}, model=model)
    journal_path = Path(collection.location, f"vectors-{model_loader.load_encoder(model).digest}.sqlite")
    journal_path.write_bytes(b"not a database" * 100)

    assert collection.add_embeddings().search_urls("car repair") == ["a.txt"]


def test_truncated_cached_model_is_downloaded_again(collection, model, tmp_path):
    snapshot_directory = Path(model)
    repository = snapshot_directory.parent.parent
    hub_cache = tmp_path / "hub"
    repository_copy = shutil.copytree(repository, hub_cache / repository.name, symlinks=True)
    (weights_path,) = repository_copy.glob(f"snapshots/{snapshot_directory.name}/**/*.onnx")
    original_size = weights_path.stat().st_size
    os.truncate(weights_path.resolve(), original_size // 2)
    collection.write_files({"a.txt": "heron"})
    environment = os.environ | {"HF_HUB_CACHE": str(hub_cache), "MICROGOOGLE_MODEL": ""}

    result = run_command("index", collection.source_directory, "--index", collection.location, env=environment)

    assert "without embeddings" not in result.stderr
    assert weights_path.stat().st_size == original_size


def test_missing_onnxruntime_is_reported_and_keyword_search_works(collection, model, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['onnxruntime'] = None\n")
    collection.write_files(FILES)
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "MICROGOOGLE_MODEL": model}

    result = run_command("index", collection.source_directory, "--index", collection.location, env=environment)

    assert result.returncode == 0
    assert "need onnxruntime" in result.stderr
    assert "3 results" in run_command("search", "heron", "--index", collection.location, env=environment).stdout


def test_check_accepts_read_only_index(collection):
    # The first check loads the modules, which the unprivileged user may be unable to read.
    assert collection.index_files(FILES).index.check() == []
    with make_read_only(collection.location):
        assert collection.index.check() == []
