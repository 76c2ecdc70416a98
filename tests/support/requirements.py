"""Checks for the programs and models that some tests need."""

import os
import shutil

import pytest


def skip_or_fail(reason):
    """Skip the test, or fail it under CI, which installs everything and where a skip would hide a broken install."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def find_program(*names):
    """Return the path of the first of `names` that is installed. Skip or fail the test if none is."""
    search_path = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
    for name in names:
        executable = shutil.which(name, path=search_path)
        if executable:
            return executable
    return skip_or_fail(f"{names[0]} is not installed")
