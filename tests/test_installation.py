"""What a user gets who has only the wheel. `benchmarks.installation` installs it and runs the demo and the UI."""

import ast
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import PathDistribution, packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from emodels_pipeline.errors import FULL_INSTALL_ONLY
from tests.offline import heard, offline_environment
from tests.package import FOLDERS, ROOT, package_files

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# Only the modules that run on several machines may need the extra for that.
CLUSTER_MODULES = {f"emodels_pipeline/{name}.py" for name in ("assets/cluster", "extraction/cluster", "assets/worker")}
# `compression` is imported only from Python 3.14 on.
STANDARD = sys.stdlib_module_names | {"compression"}
OPTIONAL = [line for extra in ("render", "s3") for line in PROJECT["optional-dependencies"].get(extra, [])]


def names_of(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("project", [".", "skinny"])
def test_the_wheel_holds_every_file_under_one_name(tmp_path, project):
    # A build leaves files beside its source, and takes up those that an earlier one left.
    source, leftovers = tmp_path / "source", shutil.ignore_patterns("__pycache__", "build", "*.egg-info")
    for folder in (*FOLDERS, "benchmarks", "skinny"):
        shutil.copytree(ROOT / folder, source / folder, symlinks=True, ignore=leftovers)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = f"from setuptools.build_meta import build_wheel; build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source / project, check=True, capture_output=True)

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
        info = PathDistribution(next(path for path in zipfile.Path(wheel).iterdir() if path.suffix == ".dist-info"))
        scripts, required = (
            info.read_text("entry_points.txt"),
            [line for line in info.requires if "extra ==" not in line],
        )
        assert info.version == PROJECT["version"]
    providers = packages_distributions()
    heavy = names_of(name for package in FULL_INSTALL_ONLY for name in providers[package] if project == "skinny")
    assert names_of(required) == names_of(PROJECT["dependencies"]) - heavy
    assert names == package_files().keys()
    assert "emodels = emodels_pipeline.apps.cli:main" in scripts
    assert {name.removeprefix("emodels_pipeline/") for name in names} >= {
        *("assets/definitions.py", "assets/dagster.yaml", "models/evaluation/templates/report.html"),
        *("models/pretrained/fields/tagger.onnx", "models/pretrained/article/cues.json.gz"),
    }


def test_every_imported_package_is_declared():
    providers, undeclared = packages_distributions(), set()
    for name, path in package_files().items():
        if name.endswith(".py"):
            extra = PROJECT["optional-dependencies"]["cluster"] if name in CLUSTER_MODULES else OPTIONAL
            declared = names_of(PROJECT["dependencies"] + extra)
            outside = set(imported_names(path)) - STANDARD - {"emodels_pipeline"}
            undeclared |= {(name, top) for top in outside if not declared & names_of(providers.get(top, []))}
    assert not undeclared, sorted(undeclared)


def test_the_guard_hears_a_call_home(tmp_path):
    """The event is only announced, as a look-up would announce it. No socket is involved."""
    announce = "import sys; sys.audit('socket.getaddrinfo', 'home.invalid', 443, 0, 0, 0)"
    environment = offline_environment(log := tmp_path / "connections.log")
    assert subprocess.run([sys.executable, "-c", announce], env=environment, capture_output=True).returncode
    assert [line.split()[:2] for line in heard(log)[1]] == [["refused", "home.invalid"]]
