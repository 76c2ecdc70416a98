"""The user's cache directory, which holds the indexes that `serve SOURCE` builds."""

from pathlib import Path


def get_cache_directory() -> Path:
    """Return the path of the cache directory, which may not exist yet."""
    from platformdirs import user_cache_path

    return user_cache_path("microgoogle", appauthor=False)


def ensure_cache_directory() -> Path:
    """Create the cache directory if it is missing, and return its path.

    Its mode is 0o700, because it holds copies of the indexed documents.
    """
    directory = get_cache_directory()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory
