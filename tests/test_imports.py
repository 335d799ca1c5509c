"""Data flows one way: action → study → step → report."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "q2_dbotu"
FRAMEWORK = {"qiime2", "rachis", "q2_types", "q2templates"}
PAGES_AND_FILES = {"jinja2", "plotly", "matplotlib", "html", "csv", "shutil", "tempfile"}
SHARED = {"study", "stats", "sequences", "abundance"}
MAY_IMPORT = {
    **dict.fromkeys(["common", "stats", "sequences"], ()),
    **dict.fromkeys(["study", "abundance"], ("stats",)),
    **dict.fromkeys(["otu", "contaminants", "richness", "groups", "models"], SHARED),
    "reads": {*SHARED, "otu"},
}


def imports_of(folder):
    """Return the libraries, and the parts of this package, that a folder's modules import."""
    names = set()
    for path in (PACKAGE / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    parts = [name.split(".") for name in names]
    return {part[0] for part in parts}, {part[1] for part in parts if part[0] == "q2_dbotu"}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_the_science_imports_no_framework_no_pages_and_no_other_step(package):
    libraries, own = imports_of(package)
    spooling = {"tempfile"} if package == "reads" else set()  # reads wait on disk between passes
    assert not libraries & (FRAMEWORK | PAGES_AND_FILES - spooling)
    assert own <= {package, "common", "__version__", *MAY_IMPORT[package]}


def test_reports_know_nothing_of_the_framework():
    libraries, own = imports_of("reports")
    assert not libraries & FRAMEWORK
    assert not own & {"plugin", "plugin_setup"}


def test_loading_the_plugin_leaves_the_slow_libraries_for_later():
    script = (
        "import sys, q2_types.feature_data; before = set(sys.modules); "
        "import q2_dbotu.plugin_setup; print(*set(sys.modules) - before)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert "q2_dbotu.plugin" in loaded
    assert not {"numba", "plotly", "rapidfuzz", "q2_dbotu.reports"} & set(loaded)


def test_the_plugin_loads_where_the_locale_is_ascii():
    environment = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    loading = subprocess.run(
        [sys.executable, "-c", "import q2_dbotu.plugin_setup"], env=environment, capture_output=True
    )
    assert loading.returncode == 0, loading.stderr
