"""The build hook that selects the package's dependencies."""

import tomllib

import pytest
from packaging.requirements import Requirement

import hatch_build
from tests.support import REPOSITORY_ROOT


@pytest.mark.parametrize(
    ("python_version", "sys_platform", "machine", "platform_tag", "expected"),
    [
        ("3.14", "linux", "x86_64", "manylinux_2_28_x86_64", True),
        ("3.14", "darwin", "arm64", "macosx_14_0_arm64", True),
        ("3.15", "linux", "x86_64", "manylinux_2_28_x86_64", False),
        ("3.12", "linux", "x86_64", "musllinux_1_2_x86_64", False),
        ("3.14", "darwin", "x86_64", "macosx_14_0_x86_64", False),
    ],
)
def test_onnxruntime_is_required_only_where_it_has_a_wheel(
    monkeypatch, python_version, sys_platform, machine, platform_tag, expected
):
    monkeypatch.setattr(hatch_build, "platform_tags", lambda: [platform_tag])
    pyproject = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())
    hook_config = pyproject["tool"]["hatch"]["metadata"]["hooks"]["custom"]
    metadata = {}

    hatch_build.DependencyHook(str(REPOSITORY_ROOT), hook_config).update(metadata)

    environment = {"python_version": python_version, "sys_platform": sys_platform, "platform_machine": machine}
    required_names = [
        requirement.name
        for requirement in map(Requirement, metadata["dependencies"])
        if not requirement.marker or requirement.marker.evaluate(environment)
    ]
    assert ("onnxruntime" in required_names) is expected
