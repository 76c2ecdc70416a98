"""The docs cover every command, option, parameter, page and package, and their links and examples work."""

import re

import click

from app.cli import command_group
from app.request_schemas import ClusterRequest, CompareRequest, SimilarRequest
from tests.support import REPOSITORY_ROOT

DOC_PATHS = [REPOSITORY_ROOT / "README.md", REPOSITORY_ROOT / "CONTRIBUTING.md", *REPOSITORY_ROOT.glob("docs/*.md")]
DOCS_TEXT = "\n".join(path.read_text("utf-8") for path in DOC_PATHS)
PARAMETER_NAMES = {*CompareRequest.model_fields, *SimilarRequest.model_fields, *ClusterRequest.model_fields}


def list_anchors(path):
    headings = re.findall(r"^#+ (.+)", path.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_request_parameter_is_documented():
    assert [name for name in PARAMETER_NAMES if not re.search(rf'[`"]{name}[`"]', DOCS_TEXT)] == []


def test_every_command_and_option_is_documented():
    for name in command_group.list_commands(click.Context(command_group)):
        assert f"microgoogle {name}" in DOCS_TEXT or f"`{name} " in DOCS_TEXT
        for parameter in command_group.get_command(None, name).params:
            if isinstance(parameter, click.Option) and parameter.name not in PARAMETER_NAMES:
                assert parameter.opts[0] in DOCS_TEXT


def test_every_route_is_documented(sample):
    paths = [rule.rule for rule in sample.client.application.url_map.iter_rules() if "<" not in rule.rule]
    assert [path for path in paths if not re.search(rf"[` ]{path}[`?]", DOCS_TEXT)] == []


def test_every_package_is_documented():
    for top_package in ("app", "clustering", "indexer"):
        for path in (REPOSITORY_ROOT / top_package).rglob("__init__.py"):
            assert f"`{path.parent.relative_to(REPOSITORY_ROOT).as_posix()}/" in DOCS_TEXT


def test_relative_links_and_anchors_resolve():
    link_count = 0
    for path in [*DOC_PATHS, REPOSITORY_ROOT / "CHANGELOG.md"]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
            target_path = path.parent / target if target else path
            assert target_path.exists()
            if anchor:
                assert anchor in list_anchors(target_path), path
            link_count += 1
    assert link_count > 0


def test_python_example_runs(capsys):
    example = re.search(r"```python\n(.*?)```", (REPOSITORY_ROOT / "docs/searching.md").read_text("utf-8"), re.DOTALL)[
        1
    ]
    exec(example, {})
    assert len(capsys.readouterr().out.splitlines()) == 2
