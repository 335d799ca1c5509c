"""The section on the design, in each report that has one."""

import html
import re

import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.latent import compare_groups, fit_latent_model
from q2_dbotu.reports.latent import write_latent_report
from q2_dbotu.reports.richness import write_comparison_report
from q2_dbotu.richness.comparison import compare
from q2_dbotu.richness.settings import Settings
from q2_dbotu.study.question import Question

WOMAN = np.arange(24) // 2
OPTIONS = {"subject": "woman", "ignore": ("plate",)}


def make_study():
    rng = np.random.default_rng(0)
    columns = {
        "diet": np.where(WOMAN < 5, "fat", "plain"),
        "woman": WOMAN,
        "weight": (60 + 20 * (WOMAN < 5) + rng.normal(size=12)[WOMAN]).round(1),
        "batch": np.resize([1, 2, 3], 24),
        "plate": np.where(WOMAN < 5, "p1", "p2"),
        "crp": rng.normal(size=24),
    }
    metadata = pd.DataFrame(columns, [f"s{number}" for number in range(24)])
    metadata.loc["s23", "diet"] = None
    counts = rng.poisson(rng.lognormal(1, 1.5, (150, 1)) * rng.lognormal(0, 0.3, (150, 24)))
    return biom.Table(counts, [f"f{number}" for number in range(150)], metadata.index), metadata


def text_of(page, pattern):
    return " ".join(html.unescape(re.sub("<.*?>", " ", re.search(pattern, page, re.DOTALL)[0])).split())


def of_features(folder, table, metadata):
    write_latent_report(folder, compare_groups(table, metadata, "diet", covariates=["batch"], **OPTIONS))


def of_a_model(folder, _, metadata):
    write_latent_report(folder, fit_latent_model(metadata, "crp ~ diet + batch", hypotheses=["diet"], **OPTIONS))


def of_richness(folder, table, metadata):
    question = Question("diet", covariates=("batch",), **OPTIONS)
    write_comparison_report(folder, compare(table, metadata, question, Settings(), 99))


@pytest.mark.parametrize("write", [of_features, of_a_model, of_richness])
def test_the_design_and_the_methods_say_how_the_study_was_taken(write, tmp_path):
    write(tmp_path, *make_study())
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    design = text_of(page, '<section id="design">.*?</section>')
    for words in (
        "23 samples from 12 subjects",
        "fat (10 samples of 5 subjects) and plain (13 samples of 7 subjects)",
        "Taken as labels: 1, 2 and 3",
        "plate Ignored",
        "no value for 'diet' (1)",
        "not adjusted for: weight (99%)",
    ):
        assert words in design
    assert "did not account for plate" in text_of(page, '<p id="methods">.*?</p>')
