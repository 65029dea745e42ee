"""The light install: the same package, with the same metadata, less the dependencies that only the pipeline needs."""

import re
import tomllib
from pathlib import Path

from setuptools import find_namespace_packages, setup

# `errors.FULL_INSTALL_ONLY` has the names under which they are imported.
LEFT_OUT = re.compile(
    r"(accelerate|dagster|datasets|duckdb|mcp|mlflow|onnx|scikit-learn|torch|trafilatura|transformers)\b"
)

whole = tomllib.loads((Path(__file__).absolute().parent.parent / "pyproject.toml").read_text(encoding="utf-8"))
project = whole["project"]
extras = project["optional-dependencies"]

setup(
    name=f"{project['name']}-skinny",
    version=project["version"],
    description=f"The light install of {project['name']}, for spiders and extraction workers.",
    python_requires=project["requires-python"],
    install_requires=[line for line in project["dependencies"] if not LEFT_OUT.match(line)],
    extras_require={name: extras[name] for name in extras.keys() - {"cluster", "dev"}},
    entry_points={"console_scripts": [f"{name} = {target}" for name, target in project["scripts"].items()]},
    packages=find_namespace_packages(include=["emodels_pipeline*"], exclude=["*.__pycache__"]),
    package_data={"": whole["tool"]["setuptools"]["package-data"]["*"]},
)
