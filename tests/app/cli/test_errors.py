"""A command reports a user's error as one line on standard error, with a nonzero exit code."""

import socket

import pytest

from tests.support.in_process_cli import invoke_command
from tests.support.servers import find_free_port, run_command


def assert_one_line_error(result, exit_code, message):
    """Assert that the command exited with `exit_code`, and printed only one error line that contains `message`."""
    assert result.returncode == exit_code
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert message in result.stderr


@pytest.mark.parametrize(
    ("command_line", "exit_code", "message"),
    [
        ("index nowhere", 1, "no such file or directory"),
        ("index empty", 1, "nothing to index"),
        ("index", 1, "there is no index"),
        ("index empty --language klingon", 2, "language must be one of"),
        ("index empty --base-url example.edu", 2, "--base-url must be"),
        ("index ftp://127.0.0.1:{port}/", 1, "neither a path nor"),
        ("search x", 1, "there is no index"),
        ("search x --k 0", 2, "k must be"),
        ("search x --topn 5", 2, "--topn"),
        ("cluster nowhere.csv", 1, "No such file"),
        ("status", 1, "there is no index"),
        ("check", 1, "there is no index"),
        ("remove empty", 1, "there is no index"),
        ("frobnicate", 2, "No such command"),
    ],
)
def test_invalid_command_line_is_reported(tmp_path, command_line, exit_code, message):
    (tmp_path / "empty").mkdir()
    result = invoke_command(*command_line.format(port=find_free_port()).split(), cwd=tmp_path)
    assert_one_line_error(result, exit_code, message)


@pytest.mark.slow
def test_serve_reports_missing_index(tmp_path):
    result = run_command("serve", "--index", "nowhere", "--port", 0, cwd=tmp_path)
    assert_one_line_error(result, 1, "there is no index")


@pytest.mark.slow
def test_serve_reports_port_in_use(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = run_command("serve", "--port", listener.getsockname()[1], cwd=tmp_path)
    assert_one_line_error(result, 1, "address already in use")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--every", "soon", "30m"),
        ("--allow-origin", "a.test", "scheme"),
        ("--log", ".", "cannot be written"),
        ("--public-url", "https://[example.edu]/find", "--public-url"),
        ("--host", "a..b", "--host"),
    ],
)
def test_serve_reports_invalid_option(sample, tmp_path, option, value, message):
    result = run_command("serve", "--index", sample.location, "--port", 0, option, value, cwd=tmp_path)
    assert_one_line_error(result, 1, message)


@pytest.mark.slow
@pytest.mark.parametrize("template", ["{% if %}", "{{ no_such_value }}"])
def test_serve_reports_invalid_theme_template(sample, tmp_path, template):
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates" / "results.html").write_text(template)
    result = run_command("serve", "--index", sample.location, "--theme", tmp_path, "--port", 0)
    assert_one_line_error(result, 1, "template")
