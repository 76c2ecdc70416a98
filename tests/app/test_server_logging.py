"""The server reports problems through `logging`, and `serve` shows them on standard error."""

import logging
import subprocess
from urllib.request import urlopen

import pytest

from app.rules_file import RulesFile
from tests.support.servers import MICROGOOGLE_COMMAND


def test_invalid_rules_are_logged_and_not_printed(tmp_path, caplog, capsys):
    rules_path = tmp_path / "rules.toml"
    rules_path.write_text('hide = ["*/drafts/*"]')
    rules_file = RulesFile(str(rules_path))
    rules_path.write_text("hide = [")

    rules_file.get_rules()

    assert [(record.name, record.levelno) for record in caplog.records] == [("app.rules_file", logging.WARNING)]
    assert capsys.readouterr() == ("", "")


@pytest.mark.slow
def test_serve_prints_url_to_stdout_and_logs_to_stderr(sample, tmp_path):
    rules_path = tmp_path / "rules.toml"
    rules_path.write_text('[pins]\nparking = ["/missing.html"]')
    command = [*MICROGOOGLE_COMMAND, "serve", "--port", "0", "--index", sample.location, "--rules", rules_path]

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            startup_line = server.stdout.readline()
            url = startup_line.partition(" at ")[2].split()[0]
            rules_path.write_text("hide = [")
            urlopen(f"{url}api/search?q=java", timeout=60).close()
        finally:
            server.terminate()
        remaining_stdout, stderr = server.communicate(timeout=60)

    assert startup_line.startswith("Serving ")
    assert "microgoogle:" not in remaining_stdout
    parent_line, worker_line = stderr.splitlines()
    assert parent_line == "microgoogle: the pinned page /missing.html is hidden, or not in the index"
    assert worker_line.startswith(f"microgoogle: {rules_path}: ")
    assert worker_line.endswith("; keeping the last valid rules")
