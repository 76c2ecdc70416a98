"""The permissions of the periodic refresh's files."""

import stat

from app import periodic_refresh
from tests.support.servers import find_free_port


def test_refresh_of_remote_index_creates_a_private_cache_directory(monkeypatch, tmp_path):
    cache_directory = tmp_path / "cache"
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: cache_directory)
    monkeypatch.setattr(periodic_refresh, "_run_refresh_loop", lambda *_: None)

    periodic_refresh.start_periodic_refresh(f"http://127.0.0.1:{find_free_port()}/pages", 60)

    assert stat.S_IMODE(cache_directory.stat().st_mode) == 0o700
