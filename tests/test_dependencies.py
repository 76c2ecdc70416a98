"""The declared dependencies exclude releases with known faults."""

import tomllib

from packaging.requirements import Requirement

from tests.support import REPOSITORY_ROOT


def test_lower_bounds_exclude_faulty_releases():
    project = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())
    requirements = map(Requirement, project["tool"]["hatch"]["metadata"]["hooks"]["custom"]["dependencies"])
    specifiers = {requirement.name: requirement.specifier for requirement in requirements}
    assert "0.6.0" not in specifiers["protego"]
    assert "3.13.2" not in specifiers["aiohttp"]
