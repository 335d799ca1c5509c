"""The conda recipe, the environment files and the package's data, held to pyproject.toml."""

import ast
import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import tomllib
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from q2_dbotu import __version__

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "q2_dbotu"
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT = PYPROJECT["project"]
DEPENDENCIES = [each for each in PROJECT["dependencies"] if not Requirement(each).marker]  # the rest are for pip alone
RECIPE = yaml.safe_load((ROOT / "recipes" / "q2-dbotu" / "meta.yaml").read_text(encoding="utf-8"))
FROM_QIIME = {"qiime2", "q2_types", "skbio"}


def requirements(*lines):
    return set(map(Requirement, lines))


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_the_recipe_describes_this_package():
    assert RECIPE["package"] == {"name": PROJECT["name"], "version": __version__}
    assert RECIPE["about"]["summary"] == PROJECT["description"]


def test_the_recipe_has_the_requirements_of_the_package():
    python = f"python{PROJECT['requires-python']}"
    needs = RECIPE["requirements"]
    assert requirements(*needs["run"]) == requirements(python, "q2-types", *DEPENDENCIES)
    assert requirements(*needs["host"]) == requirements(python, "pip", *PYPROJECT["build-system"]["requires"])


@pytest.mark.parametrize("distribution", ["tiny", "qiime2"])
def test_an_environment_file_adds_the_requirements_to_its_distribution(distribution):
    [path] = (ROOT / "environment-files").glob(f"q2-dbotu-rachis-{distribution}-*.yml")
    release = path.stem.rpartition("-")[2]
    environment = yaml.safe_load(path.read_text(encoding="utf-8"))
    from_conda = environment["dependencies"]
    # conda may run pip in the user's current folder, so a file must name no folder to install.
    assert all(isinstance(each, str) for each in from_conda)
    assert "name" not in environment
    assert environment["channels"][0].endswith(f"/qiime2/{release}/{distribution}/released")
    assert requirements(*from_conda) == requirements(f"rachis-{distribution}", "pip", *DEPENDENCIES)


def test_the_requirements_accept_what_qiime_2024_ships():
    pins = re.findall(r"^(\S+)==(\S+)", (ROOT / "tools" / "stack-2024.10.txt").read_text(), re.MULTILINE)
    accepted = {each.name: each.specifier for each in requirements(*DEPENDENCIES)}
    assert ("numba", "0.59.1") in pins
    assert [name for name, version in pins if name in accepted and version not in accepted[name]] == []


def test_every_library_that_the_package_imports_is_required():
    modules = {module for path in PACKAGE.rglob("*.py") for module in imported_modules(path)}
    libraries = modules - sys.stdlib_module_names - FROM_QIIME - {PACKAGE.name}
    required = {requirement.name for requirement in requirements(*DEPENDENCIES)}
    providers = packages_distributions() | {"biom": ["biom-format"]}  # Debian's doesn't list its modules
    missing = [name for name in libraries if required.isdisjoint(map(canonicalize_name, providers.get(name, [name])))]
    assert "numpy" in libraries
    assert not missing


def test_every_file_of_the_package_goes_into_the_wheel():
    patterns = ["*.py", *PYPROJECT["tool"]["setuptools"]["package-data"]["*"]]
    files = [path for path in PACKAGE.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert PACKAGE / "citations.bib" in files
    assert [path for path in files if not any(map(path.match, patterns))] == []


def test_citations_keep_to_the_one_field_a_line_that_reports_read():
    lines = (PACKAGE / "citations.bib").read_text(encoding="utf-8").splitlines()
    assert [line for line in lines if not re.fullmatch(r"@\w+\{\w+,|  \w+ = \{.+\},?|\}|", line)] == []
