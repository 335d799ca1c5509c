import numpy as np
import pandas as pd
import pytest

from q2_dbotu.groups import limits
from q2_dbotu.latent import compare_groups

GROUPS = np.repeat(["a", "b"], 6)


@pytest.fixture
def inputs(abundances, study):
    return study(
        abundances(12),
        GROUPS,
        same=["x"] * 12,
        sloppy=["Gut", "gut ", "skin"] * 4,
        copy=np.repeat([0, 5], 6),
        weight=[*map(str, range(11)), "12 kg"],
        code=np.repeat([1.1, 1.2, 1.3, 2.1, 2.2, 2.3], 2),
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "Gruop"}, "no column 'Gruop'. Did you mean 'group'"),
        ({"covariates": ["wieght"]}, "Did you mean 'weight'"),
        ({"group": "same"}, "only one group"),
        ({"group": "sloppy"}, "'Gut', 'gut ' differ only in case or spaces"),
        ({"subject": "code"}, "read as numbers, such as '1.1'.*categorical"),
        ({"reference": "A"}, "reference level 'A'.*Did you mean 'a'"),
        ({"covariates": ["copy"]}, "confounded with 'copy'.*can't be told apart"),
        ({"covariates": ["group:copy"]}, "formulas are not read.*`interaction`"),
        ({"level": "genus"}, "give the table's `taxonomy`"),
        ({"level": "strain"}, "Choose one of 'phylum'"),
        ({"level": "genus", "taxonomy": pd.Series({"f00": "k__Bacteria; p__Firmicutes"})}, "names no genus"),
        ({"level": "genus", "taxonomy": pd.Series({"other": "g__Dorea"})}, "none of the table's features"),
        ({"control": "FDR"}, "one of 'fwer', 'fdr'"),
        ({"covariates": ["weight"]}, "'12 kg' for 's011'"),
        ({"covariates": ["group"]}, "'group' is given more than once"),
        ({"features": ["f1O"]}, "no feature 'f1O'"),
        ({"features": []}, "list of features is empty"),
        ({"sampling_depth": 50_000}, "the deepest has 20,000"),
        ({"sampling_depth": 0.5}, "sampling_depth must be a whole number"),
        ({"comparisons": "pairs"}, "one of 'reference', 'all-pairs'"),
        ({"min_prevalence": 10}, "For 10%, write 0.1"),
        ({"n_resamples": 10}, "no p-value reaches 0.05"),
        ({"n_resamples": 10**9}, "from 0 to 100,000"),
        ({"random_seed": -1}, "random_seed"),
    ],
)
def test_mistakes_are_named(inputs, options, message):
    with pytest.raises(ValueError, match=message):
        compare_groups(*inputs, **{"group": "group", **options})


def test_table_samples_must_be_in_the_metadata_once(inputs):
    table, metadata = inputs
    with pytest.raises(ValueError, match="more than one row for 's000'"):
        compare_groups(table, metadata.iloc[[0, *range(12)]], "group")


def test_a_table_of_one_feature_has_nothing_to_test(abundances, study):
    with pytest.raises(ValueError, match="'f00' is constant"):
        compare_groups(*study(abundances(12, 1), GROUPS), "group")


def test_a_column_of_names_is_no_group(abundances, study):
    with pytest.raises(ValueError, match=r"40 different values .* limit is 30 groups"):
        compare_groups(*study(abundances(80), [f"cage {number // 2}" for number in range(80)]), "group")


def test_a_group_with_no_deep_sample_is_named(abundances, study):
    with pytest.raises(ValueError, match="No sample of the group 'b' has 1,000 reads"):
        compare_groups(*study(abundances(12), GROUPS, np.repeat([2_000, 800], 6)), "group", sampling_depth=1_000)


def test_repeated_subjects_must_be_heeded(abundances, study):
    with pytest.raises(ValueError, match="'mouse_id' says that the 12 samples come from 6 subjects"):
        compare_groups(*study(abundances(12), GROUPS, mouse_id=np.arange(12) // 2), "group")


def test_too_many_features_are_refused(abundances, study):
    with pytest.raises(ValueError, match=f"20,001 features, and the limit is {limits.MAX_FEATURES:,}"):
        compare_groups(*study(np.ones((12, 20_001)), GROUPS, 500_000), "group")


@pytest.mark.parametrize(
    ("limit", "size"), [("MAX_CELLS", "120 counts in one comparison"), ("MAX_CELLS_IN_ALL", "360 counts over all")]
)
def test_too_many_counts_are_refused(study, monkeypatch, limit, size):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(ValueError, match=f"{size}.*the limit is 100"):
        compare_groups(*study(np.ones((12, 10)), list("abc" * 4)), "group", comparisons="any")


def test_text_in_a_numeric_covariate_gets_advice_that_can_be_followed(abundances, study):
    table, metadata = study(abundances(8), ["a", "b"] * 4, age=["31", "40 years", *"234567"])
    with pytest.raises(ValueError, match=r"'40 years'.*name it in `categorical`"):
        compare_groups(table, metadata, "group", covariates=["age"])


def test_a_group_without_reads_is_not_told_to_lower_the_depth(abundances, study):
    table, metadata = study(abundances(12), ["a"] * 6 + ["b"] * 6, depths=[5_000] * 6 + [0] * 6)
    with pytest.raises(ValueError, match=r"group 'b' has any reads.*earlier filter"):
        compare_groups(table, metadata, "group")
