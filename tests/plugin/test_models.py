from pathlib import Path

import biom
import numpy as np
import pandas as pd
import pytest
import qiime2
from qiime2.plugin import ValidationError
from qiime2.plugins import dbotu

from q2_dbotu import latent
from q2_dbotu.latent import LatentModelResults
from q2_dbotu.reports.latent import write_latent_report

SAVED = Path(__file__).parent / "saved"
SAMPLES = pd.Index([f"s{number}" for number in range(36)], name="sample-id")
MODEL = "f0 ~ a*diet + week + diet:week; crp ~ b*f0 + diet; indirect := a*b"


def make_study():
    rng = np.random.default_rng(0)
    mouse, logs = np.arange(36) // 3, rng.normal(5, 0.5, (40, 36))
    logs[0] += 2 * (mouse % 2)
    columns = {"mouse": mouse, "diet": np.where(mouse % 2, "fibre", "chow"), "week": np.arange(36) % 3}
    frame = pd.DataFrame({**columns, "crp": rng.normal(-logs[0], 0.5).round(2)}, SAMPLES)
    frame.loc[["s4", "s20"], "crp"] = np.nan
    return frame, biom.Table(rng.poisson(2**logs), [f"f{number}" for number in range(40)], list(SAMPLES))


def test_a_model_of_features_subjects_and_missing_values_survives_saving():
    frame, table = make_study()
    artifact = qiime2.Artifact.import_data("FeatureTable[Frequency]", table)
    (saved,) = dbotu.actions.fit_latent_model(qiime2.Metadata(frame), MODEL, subject="mouse", table=artifact)
    loaded, direct = saved.view(LatentModelResults), latent.fit_latent_model(frame, MODEL, subject="mouse", table=table)
    for name in ("hypotheses", "parameters", "variables", "data"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(direct, name), check_dtype=False)
    np.testing.assert_equal(loaded.fit, direct.fit)
    assert loaded.settings == direct.settings


def test_a_blank_subject_means_none():
    frame, _ = make_study()
    (saved,) = dbotu.actions.fit_latent_model(qiime2.Metadata(frame), "crp ~ diet", subject="", independent=True)
    assert saved.view(LatentModelResults).settings["subject"] is None


def test_the_second_format_opens_whole(tmp_path):
    artifact = qiime2.Artifact.load(str(SAVED / "latent-model-2.qza"))
    artifact.validate()
    results = artifact.view(LatentModelResults)
    a, b = results.parameters.loc[["f0~diet[fibre]", "crp~f0"], "estimate"]
    assert results.hypotheses.loc["indirect", "estimate"] == pytest.approx(a * b)
    assert (results.fit["n-subjects"], results.data["crp"].isna().sum()) == (12, 2)
    write_latent_report(tmp_path, results)
    assert "diet:week" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_a_first_model_can_be_saved_again():
    first = qiime2.Artifact.load(str(SAVED / "latent-model.qza")).view(LatentModelResults)
    again = qiime2.Artifact.import_data("LatentModelResults", first).view(LatentModelResults)
    pd.testing.assert_frame_equal(again.hypotheses, first.hypotheses)
    assert first.hypotheses["analytic-lower"].equals(first.hypotheses["lower"])


def test_a_first_model_with_a_file_cut_short_fails_validation_or_draws(tmp_path):
    folder, refused = tmp_path / "saved", set()
    qiime2.Artifact.load(str(SAVED / "latent-model.qza")).export_data(str(folder))
    for path in folder.iterdir():
        lines = path.read_bytes().splitlines(keepends=True)
        for kept in {1, max(len(lines) - 1, 1)}:
            path.write_bytes(b"".join(lines[:kept]))
            try:
                artifact = qiime2.Artifact.import_data("LatentModelResults", str(folder))
            except ValidationError:
                refused.add(path.stem)
            else:
                write_latent_report(tmp_path / "report", artifact.view(LatentModelResults))
        path.write_bytes(b"".join(lines))
    assert {"hypotheses", "links", "paths", "variables", "data", "settings", "fit"} <= refused
