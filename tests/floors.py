"""Prints pip constraints that hold each of users' dependencies at its lowest allowed version."""

import re
import tomllib
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
EXTRAS = [PROJECT["optional-dependencies"][name] for name in ("gym", "ns3", "cluster")]

for requirement in sum(EXTRAS, PROJECT["dependencies"]):
    name, floor = re.match(r"([\w-]+)>=([\d.]+)", requirement).groups()
    print(f"{name}=={floor}")
