"""Prints constraints that pin each direct dependency at its declared lower bound."""

import re
import tomllib
from pathlib import Path

pyproject = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
metadata_hook = pyproject["tool"]["hatch"]["metadata"]["hooks"]["custom"]
extras = pyproject["project"]["optional-dependencies"]
for requirement in metadata_hook["dependencies"] + metadata_hook["except-on-musl"] + extras["opensearch"]:
    name, lower_bound = re.match(r"([\w-]+)>=([\d.]+)", requirement).groups()
    print(f"{name}=={lower_bound}")
