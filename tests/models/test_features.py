import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.latent import fit_latent_model
from q2_dbotu.models import facts
from q2_dbotu.reports.models.methods import methods_paragraph
from q2_dbotu.study.taxonomy import feature_labels

N = 60
SAMPLES = [f"s{number}" for number in range(N)]
FEATURES = ["4b5e-eb3", "k__Bacteria; g__Dorea", *(f"f{number}" for number in range(2, 80))]
FIBRE = np.arange(N) % 2
ANALYTIC = {"n_resamples": 0, "score_tests": False}


@pytest.fixture(scope="module")
def study():
    """Fibre raises the first feature eightfold, and that lowers the marker. Its samples are ten times as deep."""
    rng = np.random.default_rng(0)
    logs = rng.normal(0, 0.7, (80, N)) + np.r_[2, 2, np.linspace(2, -7, 78)][:, None]
    logs[0] += 3 * FIBRE
    counts = rng.poisson(2**logs * 20 * 10**FIBRE)
    metadata = pd.DataFrame({"diet": np.where(FIBRE, "fibre", "control"), "crp": rng.normal(-logs[0], 0.5)}, SAMPLES)
    return biom.Table(counts, FEATURES, SAMPLES), metadata


def test_diet_acts_through_a_taxon_in_one_call(study):
    table, metadata = study
    model = "4b5e-eb3 ~ a*diet; crp ~ b*4b5e-eb3 + diet; indirect := a*b"
    result = fit_latent_model(metadata, model, table=table, hypotheses=["a", "b", "indirect"])
    assert (result.hypotheses["lower"] < [3, -1, -3]).all() and (result.hypotheses["upper"] > [3, -1, -3]).all()
    assert (result.hypotheses["p-resampled"] <= 0.01).all()
    assert facts.FeaturesAsVariables(("4b5e-eb3",), 0) in result.facts


def test_the_result_says_when_features_are_shares_of_all_reads(study):
    rng = np.random.default_rng(0)
    counts = rng.poisson(200 * rng.lognormal(0, 0.7, (80, N)) * rng.lognormal(0, 1, (80, 1)) ** FIBRE)
    for table, expected in ((biom.Table(counts, FEATURES, SAMPLES), True), (study[0], False)):
        result = fit_latent_model(study[1], "f2 ~ diet", table=table, **ANALYTIC)
        assert (facts.FeaturesAsShares() in result.facts) == expected
        assert ("shares of all reads" in methods_paragraph(result)) == expected


def test_chance_differences_between_subjects_do_not_let_a_bloom_lower_other_features(study):
    rng, who = np.random.default_rng(0), np.arange(N) % 12
    cells = rng.lognormal(0, 1, (80, 12))[:, who] * rng.lognormal(0, 0.3, (80, N))
    cells[0], cells[2] = 1_000**FIBRE, rng.lognormal(0, 0.1, N)
    table = biom.Table(rng.poisson(100_000 * cells / cells.sum(axis=0)), FEATURES, SAMPLES)
    result = fit_latent_model(study[1].assign(who=who), "f2 ~ diet", table=table, subject="who", **ANALYTIC)
    assert result.hypotheses["estimate"].item() == pytest.approx(0, abs=0.4)  # its share falls eightfold


def test_depth_alone_moves_no_feature_however_rare(study):
    table, metadata = study
    model = f"`k__Bacteria; g__Dorea` + {' + '.join(FEATURES[60:])} ~ diet"
    found = fit_latent_model(metadata, model, table=table, **ANALYTIC).hypotheses
    assert abs(found["estimate"].mean()) < 0.1  # tenfold would be 3.3


def test_the_order_of_samples_changes_nothing_and_unsequenced_ones_are_missing(study):
    table, metadata = study
    more = pd.concat([metadata.iloc[::-1], metadata.iloc[:2].set_axis(["extra", "failed"])])
    with_failed = table.concat(biom.Table(np.eye(80, 1) * 5, FEATURES, ["failed"]))
    first = fit_latent_model(metadata, "f2 ~ diet", table=table, **ANALYTIC)
    second = fit_latent_model(more, "f2 ~ diet", table=with_failed, **ANALYTIC)
    pd.testing.assert_frame_equal(first.hypotheses, second.hypotheses)
    assert list(second.left_out["id"]) == ["extra", "failed"]


@pytest.mark.parametrize(
    ("change", "model", "message"),
    [
        (lambda data: data, "4b5e-eb4 ~ diet", "nor a feature of the table. Did you mean '4b5e-eb3'"),
        (lambda data: data.assign(f2=1), "f2 ~ diet", "both a feature of the table and a column"),
        (lambda data: data.rename(index=str.upper), "f2 ~ diet", "none of the table's samples"),
    ],
)
def test_mistakes_are_named(study, change, model, message):
    table, metadata = study
    with pytest.raises(ValueError, match=message):
        fit_latent_model(change(metadata), model, table=table)


@pytest.mark.parametrize("long_id", ["4b5eeb300368260019c1fbc7a3c718fc", "ACGT" * 30])
def test_a_reports_short_label_is_answered_with_its_id(study, long_id):
    table, metadata = study
    table = table.update_ids({"f2": long_id}, "observation", strict=False, inplace=False)
    for name in (*feature_labels([long_id]), long_id[:10]):
        with pytest.raises(ValueError, match=f"did you mean '{long_id}'"):
            fit_latent_model(metadata, f"`{name}` ~ diet", table=table)


@pytest.mark.parametrize(
    ("counts", "message"),
    [([0, 0], "no reads in any sample"), ([1000], "only feature"), ([1000, 0], "only feature")],
)
def test_a_table_without_reads_or_with_one_feature_is_refused(counts, message):
    ids = [f"s{number}" for number in range(12)]
    table = biom.Table(np.outer(counts, 1) + np.outer(np.sign(counts), range(12)), ["f0", "f1"][: len(counts)], ids)
    with pytest.raises(ValueError, match=message):
        fit_latent_model(pd.DataFrame({"group": ["a", "b"] * 6}, ids), "f0 ~ group", table=table)
