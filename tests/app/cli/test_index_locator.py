"""Without `--index`, commands act on the cached index that `serve SOURCE` built."""

import pytest

from app.paths import ensure_cache_directory
from tests.support.http_client import fetch_hit_count
from tests.support.in_process_cli import invoke_command
from tests.support.servers import run_server


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """The current directory, with the sources `docs` and `private`, of one file each."""
    for name in ("docs", "private"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.txt").write_text(f"first {name}")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
def test_serve_without_index_uses_the_source_or_else_the_sample_site(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "a.txt").write_text("java is an island")
    # A failed `index` must leave no index directory for `serve` to find.
    assert invoke_command("index", "none", cwd=tmp_path).returncode == 1

    with run_server("docs", cwd=tmp_path) as url:
        assert fetch_hit_count(url, "java") == 1
    with run_server(cwd=tmp_path) as url:
        assert fetch_hit_count(url, "java") == 21
    assert not (tmp_path / ".microgoogle").exists()


@pytest.mark.slow
def test_index_and_status_act_on_the_served_index(working_directory):
    docs_directory = working_directory / "docs"
    with run_server("docs") as docs_url, run_server("private", cwd=docs_directory / "..") as private_url:
        (docs_directory / "b.txt").write_text("second")
        assert "new since" in invoke_command("status", "docs/b.txt").stdout
        assert invoke_command("index", "docs").returncode == 0
        assert "indexed as" in invoke_command("status", "b.txt", cwd=docs_directory).stdout

        (docs_directory / "c.txt").write_text("third")
        assert invoke_command("index").returncode == 0
        assert not (working_directory / ".microgoogle").exists()
        assert "3 pages" in invoke_command("status").stdout

        assert [fetch_hit_count(docs_url, query) for query in ("second", "third", "private")] == [1, 1, 0]
        assert [fetch_hit_count(private_url, query) for query in ("second", "docs", "private")] == [0, 0, 1]


@pytest.mark.slow
def test_index_adds_no_other_source_to_the_served_index(working_directory):
    with run_server("docs") as url:
        assert invoke_command("index", "docs", "private").returncode == 0
        assert fetch_hit_count(url, "private") == 0
        assert "2 results" in invoke_command("search", "first").stdout

        assert invoke_command("remove", "docs").returncode == 0
        assert fetch_hit_count(url, "first") == 0


@pytest.mark.slow
def test_after_server_exits_search_uses_cached_index_and_index_creates_default(working_directory):
    with run_server("docs"):
        pass

    assert "1 result" in invoke_command("search", "first").stdout
    assert "there is no index" in invoke_command("search", "first", cwd=working_directory / "private").stderr
    assert invoke_command("index", "docs").returncode == 0
    assert (working_directory / ".microgoogle").is_dir()


def test_remove_acts_on_cached_index_that_was_never_served(working_directory):
    location = ensure_cache_directory() / "unmarked"
    assert invoke_command("index", "docs", "--index", location).returncode == 0

    assert invoke_command("remove", "docs").returncode == 0

    assert "0 results" in invoke_command("search", "first", "--index", location).stdout
