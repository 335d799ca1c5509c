"""What the plugin owes to the framework that loads it, old or current."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import qiime2
from qiime2.plugins.dbotu import actions

from q2_dbotu.demo.simulation import simulate_study
from q2_dbotu.latent import fit_latent_model

QIIME = Path(sys.executable).with_name("qiime")
IS_RACHIS = qiime2.__name__ == "rachis"
WITHOUT_THE_OLD_GROUP = """
import importlib.metadata, qiime2.sdk
found = importlib.metadata.entry_points
def current_only(group):
    return [each for each in found(group=group) if (group, each.name) != ("qiime2.plugins", "q2-dbotu")]
importlib.metadata.entry_points = current_only
print(*qiime2.sdk.PluginManager().plugins["dbotu"].actions)
"""


@pytest.fixture
def with_placeholder():
    frame = pd.DataFrame({"site": ["gut", "NA"] * 6, "y": np.random.default_rng(0).normal(size=12)})
    return qiime2.Metadata(frame.set_axis(pd.Index([f"s{row}" for row in range(12)], name="id")))


@pytest.mark.skipif(not IS_RACHIS, reason="this framework reads only the old group")
def test_the_current_entry_point_group_is_enough():
    loaded = subprocess.run([sys.executable, "-c", WITHOUT_THE_OLD_GROUP], check=True, capture_output=True, text=True)
    assert loaded.stdout.split() == list(qiime2.sdk.PluginManager().plugins["dbotu"].actions)
    assert "call_otus" in loaded.stdout


def test_cautions_are_the_frameworks_warnings(with_placeholder):
    with pytest.warns(UserWarning, match="'NA'") as caught:
        actions.fit_latent_model(with_placeholder, "y ~ site", n_resamples=0)
    assert ("RachisWarning" if IS_RACHIS else "UserWarning") in [each.category.__name__ for each in caught]


@pytest.mark.skipif(not QIIME.exists(), reason="this framework has no command line")
def test_cautions_reach_the_command_line_without_verbose(with_placeholder, tmp_path):
    with_placeholder.save(str(tmp_path / "metadata.tsv"))
    options = ["--m-metadata-file", "metadata.tsv", "--p-model", "y ~ site", "--o-results", "out.qza"]
    command = [QIIME, "dbotu", "fit-latent-model", *options]
    finished = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert finished.stderr.count("Caution: In 'site', 'NA'") == 1


def test_metadata_views_merge_with_users_columns_a_taxonomy_and_one_another(tmp_path):
    study = simulate_study(samples=12, strains=15, reads=300)
    (tmp_path / "seqs.fasta").write_text("".join(f">{name}\n{bases}\n" for name, bases in study.sequences.items()))
    table = qiime2.Artifact.import_data("FeatureTable[Frequency]", study.table)
    sequences = qiime2.Artifact.import_data("FeatureData[Sequence]", str(tmp_path / "seqs.fasta"))
    taxonomy = qiime2.Artifact.import_data("FeatureData[Taxonomy]", study.taxonomy)
    views = [
        artifact.view(qiime2.Metadata)
        for artifact in (
            taxonomy,
            actions.assign_otus(table, sequences).membership,
            actions.estimate_richness(table).estimates,
            actions.compare_groups(table, qiime2.Metadata(study.metadata), "group", taxonomy, n_resamples=19).results,
        )
    ]
    usual = "depth note model reads total observed test version distance reason level reference comparison estimate"
    usual += " coverage p-value q-value lower upper group evidence reversed confidence random-seed detection"
    names = [*usual.split(), *(name.lower() for view in views for name in view.columns)]
    assert sorted(names) == sorted(set(names))


@pytest.fixture
def caged():
    columns = {"diet": np.repeat(["chow", "fat"], 12), "cage": np.arange(24.0) // 3, "y": np.sin(np.arange(24))}
    columns["shelf"] = np.resize(["1", "2", "10"], 24)
    return qiime2.Metadata(pd.DataFrame(columns, pd.Index([f"s{row}" for row in range(24)], name="sample-id")))


def test_cautions_are_printed_where_galaxy_ignores_warnings(with_placeholder, monkeypatch, capsys):
    monkeypatch.setattr(sys, "warnoptions", ["ignore"])
    actions.fit_latent_model(with_placeholder, "y ~ site", n_resamples=0)
    assert "Caution: In 'site', 'NA'" in capsys.readouterr().err


def test_a_refusal_is_in_the_words_of_python_or_of_galaxy(caged, monkeypatch):
    with pytest.raises(ValueError, match="give:  subject='cage'"):
        actions.fit_latent_model(caged, "y ~ diet")
    monkeypatch.setitem(sys.modules, "q2galaxy", sys)
    with pytest.raises(ValueError, match='"subject": cage'):
        actions.fit_latent_model(caged, "y ~ diet", ignore=[""], where="")


@pytest.mark.skipif(not QIIME.exists(), reason="this framework has no command line")
def test_a_refusal_is_in_the_words_of_the_command_line(caged, tmp_path):
    caged.save(str(tmp_path / "metadata.tsv"))
    options = ["--m-metadata-file", "metadata.tsv", "--p-model", "y ~ diet", "--o-results", "out.qza"]
    finished = subprocess.run(
        [QIIME, "dbotu", "fit-latent-model", *options], cwd=tmp_path, capture_output=True, text=True
    )
    assert "give:  --p-subject cage" in finished.stderr


def test_the_functions_take_metadata_and_honour_its_types(caged):
    results = fit_latent_model(caged, "y ~ shelf", where="[sample-id] != 's0' AND shelf > 0", n_resamples=0)
    assert (list(results.hypotheses.index), results.fit["n-samples"]) == (["y~shelf[2]", "y~shelf[10]"], 23)
