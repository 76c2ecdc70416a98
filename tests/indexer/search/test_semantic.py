"""Semantic search and the computation of embeddings, with the real model."""

import json
import os
import shutil
from pathlib import Path
from urllib.request import urlopen

import pytest

from indexer.analysis import model_loader
from indexer.analysis.encoder import Encoder
from indexer.index.embeddings import quantize_vectors
from indexer.search.semantic import MODEL_MISSING_NOTE
from tests.support.collection import Collection
from tests.support.factories import make_html, make_json_lines
from tests.support.servers import find_free_port, run_command, run_server, wait_until

pytestmark = pytest.mark.slow

RECORDS = {
    "garage": {
        "title": "Automobile maintenance",
        "text": "Our mechanics service engines, brakes and tyres of any vehicle.",
    },
    "rail": {
        "title": "Sleeper trains",
        "text": "The dining car on the night train is under repair, and closed until May.",
    },
    "soup": {"title": "Onion soup", "text": "Brown the onions slowly in butter, then add the stock."},
    "codes": {"title": "Serials", "text": "xq7 zzkv blrf qwpt"},
}


@pytest.fixture(scope="module")
def local_collection(tmp_path_factory, model):
    return Collection(tmp_path_factory.mktemp("local")).index_records(RECORDS).add_embeddings()


@pytest.fixture
def encoded_texts(monkeypatch, model):
    """A list that records each text that the model encodes."""
    texts = []
    original_encode = Encoder.encode

    def encode_and_record(encoder, text):
        texts.append(text)
        return original_encode(encoder, text)

    monkeypatch.setattr(Encoder, "encode", encode_and_record)
    return texts


def make_environment(model_name):
    return os.environ | {"MICROGOOGLE_MODEL": model_name}


def test_semantic_similarity_reorders_hits_on_both_backends(new_collection, model):
    collection = new_collection().index_records(RECORDS).add_embeddings()
    query = "the mechanics who fix my car"
    assert collection.search_urls(query)[0] == "garage"

    explanation = collection.search_hits(query, explain="true")[0]["explanation"]
    contributions = {component["name"]: component["share"] for component in explanation}
    assert contributions["Meaning"] > 0.5
    assert sum(contributions.values()) == pytest.approx(collection.search_hits(query)[0]["score"], abs=1e-5)

    lexical_page = collection.get("/search", q=query, explain="true", meaning="false").text
    assert "Meaning" not in lexical_page.partition("<main")[2]


def test_page_without_query_terms_is_found_and_marked(local_collection):
    hits = local_collection.search_hits("car repair")
    assert {hit["url"]: hit["by_meaning"] for hit in hits} == {"garage": True, "rail": False}
    assert local_collection.get("/search", q="car repair").text.count("Found by meaning") == 1


@pytest.mark.parametrize("parameters", [{"meaning": "false"}, {"rank": "cosine"}])
def test_lexical_search_adds_no_semantic_hit(local_collection, parameters):
    assert local_collection.search_urls("car repair", **parameters) == ["rail"]


@pytest.mark.parametrize("query", ["car", '"dining car" repair', "car repair -soup", "car AND repair"])
def test_single_term_or_operator_query_gets_no_semantic_hit(local_collection, query):
    assert local_collection.search_urls(query) == ["rail"]


def test_semantic_hits_obey_filters(local_collection):
    assert local_collection.search_urls("car repair", type="pdf") == []


@pytest.mark.parametrize("query", ["xq9 zzkw9 blrf2", "purple monkey dishwasher", "asdfgh qwerty"])
def test_nonsense_query_finds_nothing(local_collection, query):
    assert local_collection.search_urls(query) == []


def test_exact_match_outranks_semantic_matches(sample_with_embeddings):
    assert sample_with_embeddings.search_urls("Merapi")[0] == "crawl_data/science/java-merapi.html"
    for hit in sample_with_embeddings.search_hits("parking", per_page=12):
        exact_text = " ".join(hit["snippet"].split(" · ")[0].split()[2:9])
        assert exact_text in sample_with_embeddings.search_hits(exact_text, operators="false")[0]["snippet"]


def test_update_encodes_only_changed_sections(new_collection, encoded_texts):
    def make_manual(material):
        return make_html("Manual", f"<h1>Manual</h1><p>About boats.</p><h2>Oars</h2><p>Made of {material}.</p>")

    collection = new_collection().index_files({"a.html": make_manual("ash"), "b.txt": "Onion soup"}).add_embeddings()
    assert len(encoded_texts) == 3

    # Unchanged sections keep their embeddings until the new ones are computed.
    collection.index_files({"a.html": make_manual("spruce")})
    assert "Meaning" in json.dumps(collection.search_hits("soup", explain="true"))

    encoded_texts.clear()
    collection.add_embeddings().add_embeddings()
    assert encoded_texts == ["Manual. Oars. Made of spruce."]
    assert collection.index.check() == []


def test_interrupted_embedding_resumes_without_repeating_batches(collection, encoded_texts, monkeypatch):
    def quantize_or_fail(vector):
        if len(encoded_texts) > 20:
            raise RuntimeError("simulated crash")
        return quantize_vectors(vector)

    collection.index_records({str(number): f"note {number}" for number in range(30)})
    monkeypatch.setattr("indexer.embedding.BATCH_SIZE_PER_CPU", 10)
    monkeypatch.setattr("indexer.embedding.get_cpu_count", lambda: 1)
    with monkeypatch.context() as patch:
        patch.setattr("indexer.embedding.quantize_vectors", quantize_or_fail)
        with pytest.raises(RuntimeError, match="simulated crash"):
            collection.add_embeddings()
    assert len(collection.search_urls("note")) == 30

    encoded_texts.clear()
    collection.add_embeddings()
    assert len(encoded_texts) == 10
    assert not list(Path(collection.location).glob("vectors-*"))


def test_updated_index_scores_equal_fresh_index_scores(collection, local_collection):
    collection.index_records({"soup": RECORDS["soup"], "gone": "Car repair"}).add_embeddings()
    collection.write_files({"records.jsonl": make_json_lines(RECORDS)})
    collection.update(force=True)
    assert collection.add_embeddings().search_hits("car repair") == local_collection.search_hits("car repair")


def test_index_remembers_model_directory_and_works_after_its_deletion(collection, model, tmp_path):
    model_directory = shutil.copytree(model, tmp_path / "own-model")
    collection.write_files({"records.jsonl": make_json_lines(RECORDS)})
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    del environment["MICROGOOGLE_MODEL"]

    def run_on_index(*arguments):
        return run_command(*arguments, "--index", collection.location, cwd=tmp_path, env=environment)

    assert run_on_index("index", collection.source_directory, "--model", "own-model").stderr == ""
    assert run_on_index("index").stderr == ""
    assert f"model: {model_directory}" in run_on_index("status").stdout
    assert "found by meaning" in run_on_index("search", "car repair").stdout

    shutil.rmtree(model_directory)
    response = json.loads(run_on_index("search", "car repair", "--json").stdout)
    assert [hit["url"] for hit in response["hits"]] == ["rail"]
    assert response["notes"] == [MODEL_MISSING_NOTE]

    run_on_index("index", "--model", "none")
    assert json.loads(run_on_index("search", "car repair", "--json").stdout)["notes"] == []


def test_unreachable_model_hub_gives_one_warning_line(collection, tmp_path):
    collection.write_files({"a.txt": "car repair"})
    unreachable_hub = {"HF_HOME": str(tmp_path / "hub"), "HF_ENDPOINT": f"http://127.0.0.1:{find_free_port()}"}
    environment = make_environment("") | unreachable_hub
    result = run_command("index", collection.source_directory, "--index", collection.location, env=environment)
    assert result.returncode == 0
    assert result.stderr.count("\n") == 1
    assert result.stderr.startswith("Continuing without embeddings")
    assert collection.search_urls("car") == ["a.txt"]


def test_cached_model_needs_no_network(collection, model):
    collection.write_files({"records.jsonl": make_json_lines(RECORDS)})
    environment = make_environment("") | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(Path(model).parents[2])}
    index_result = run_command("index", collection.source_directory, "--index", collection.location, env=environment)
    assert index_result.stderr == ""
    search_result = run_command("search", "car repair", "--index", collection.location, env=environment)
    assert "found by meaning" in search_result.stdout


def test_invalid_model_directory_is_rejected(tmp_path):
    (tmp_path / "model.onnx").write_bytes(b"junk")
    (tmp_path / "tokenizer.json").write_bytes(b"{}")
    with pytest.raises(Exception, match="cannot be run"):
        model_loader.load_encoder(str(tmp_path))
    assert run_command("index", tmp_path, "--model", "no/such/directory").returncode == 2


def test_non_english_collection_gets_no_default_model(collection, encoded_texts):
    collection.index_files({"a.html": '<html lang="de"><title>A</title>Die alten Häuser'}).add_embeddings()
    assert encoded_texts == []


def test_running_server_loads_embeddings_when_ready(collection, model):
    collection.write_files({"records.jsonl": make_json_lines(RECORDS)})
    with run_server(collection.source_directory, env=make_environment(model)) as url:

        def count_hits():
            with urlopen(f"{url}/api/search?q=car+repair") as response:
                return json.load(response)["total"]

        wait_until(lambda: count_hits() >= 2, timeout=60)
        assert count_hits() == 2
