"""Runs MicroGoogle's commands in the test process, which saves the startup time of a child process."""

import io
import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from app.cli import main


def invoke_command(*arguments, cwd="."):
    """Call the entry point with `arguments` in the directory `cwd`, and return a result like that of `run_command`.

    Do not use this for `serve`, which changes the process's logging configuration.
    """
    argv = ["microgoogle", *map(str, arguments)]
    with (
        io.TextIOWrapper(io.BytesIO(), encoding="utf-8") as stdout,
        io.TextIOWrapper(io.BytesIO(), encoding="utf-8") as stderr,
    ):
        with (
            chdir(cwd),
            patch.object(sys, "argv", argv),
            patch.dict(os.environ),  # `main` sets environment variables.
            redirect_stdout(stdout),
            redirect_stderr(stderr),
            pytest.raises(SystemExit) as exit_info,
        ):
            main()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(argv, exit_info.value.code or 0, stdout.read(), stderr.read())
