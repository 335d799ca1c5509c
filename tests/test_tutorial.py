import os
import re
import subprocess
import sys
from pathlib import Path

import biom
import pytest
import qiime2

from q2_dbotu.demo.__main__ import main as write_demo
from q2_dbotu.demo.tutorial import reagent_sequences, tutorial_study

ROOT = Path(__file__).parent.parent
TUTORIAL = (ROOT / "docs" / "guide" / "tutorial.md").read_text()
SCRIPTS = Path(sys.executable).parent


@pytest.mark.skipif(not (SCRIPTS / "qiime").exists(), reason="this framework has no command line")
def test_the_commands_run_as_written_and_find_the_raised_strains(tmp_path):
    environment = os.environ | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([ROOT / "tools" / "run-tutorial"], cwd=tmp_path, env=environment, check=True)
    differing = qiime2.Artifact.load(str(tmp_path / "differing.qza")).view(biom.Table)
    assert set(differing.ids("observation")) == set(tutorial_study().responders)
    assert (tmp_path / "otus" / "dbotu_table.qza").exists()


def test_the_python_runs_as_written_and_finds_the_raised_strains(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_demo()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)), names)
    assert set(names["differing"].index) == set(tutorial_study().responders)
    raw, cleaned = (set(table.view(biom.Table).ids("observation")) for table in (names["reads"].table, names["table"]))
    assert raw - cleaned == set(reagent_sequences())
    assert len(cleaned) > 120 and cleaned <= set(tutorial_study().strain_of.values())
    with pytest.raises(SystemExit, match="already holds"):
        write_demo()


def test_the_tutorial_uses_every_action():
    actions = qiime2.sdk.PluginManager().plugins["dbotu"].actions
    assert set(re.findall(r"qiime dbotu ([a-z-]+)", TUTORIAL)) == {name.replace("_", "-") for name in actions}
