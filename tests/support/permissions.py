"""Makes a directory read-only for the test process."""

import os
import stat
from contextlib import contextmanager
from pathlib import Path

NOBODY_UID = 65534
_SEARCH_PERMISSIONS = stat.S_IXGRP | stat.S_IXOTH


@contextmanager
def make_read_only(directory):
    """Deny writes under `directory` within the block. Root ignores permissions, so it switches to NOBODY_UID."""
    directory = Path(directory)
    paths = [directory, *directory.rglob("*")]
    is_root = os.geteuid() == 0
    modes_to_restore = dict.fromkeys(paths, 0o755)
    if is_root:
        for parent in directory.parents:
            mode = parent.stat().st_mode
            if mode & _SEARCH_PERMISSIONS != _SEARCH_PERMISSIONS:
                modes_to_restore[parent] = mode
                parent.chmod(mode | _SEARCH_PERMISSIONS)
    for path in paths:
        path.chmod(0o555 if path.is_dir() else 0o444)
    if is_root:
        os.seteuid(NOBODY_UID)
    try:
        yield
    finally:
        os.seteuid(os.getuid())
        for path, mode in modes_to_restore.items():
            path.chmod(mode)
