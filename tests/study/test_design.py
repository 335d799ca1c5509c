import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.study.facts import (
    MissingWords,
    NotEstimable,
    PlaceholderLevels,
    TakenAsLevels,
    TakenAsNumber,
    TheseSubjectsAlone,
)
from q2_dbotu.study.question import Question
from q2_dbotu.study.reading import read_study

N = 24


@pytest.fixture
def metadata():
    columns = {
        "diet": np.tile(["a", "b", "c"], 8),
        "visit": np.tile(np.repeat(["early", "late"], 3), 4),
        "dose": np.repeat([1, 2, 3], 8),
        "day": np.repeat([1, 2, 4, 8, 16, 32], 4),
        "age": np.random.default_rng(0).permutation(N) + 20,
        "who": np.repeat(np.arange(12), 2),
    }
    return pd.DataFrame(columns, [f"s{number:02}" for number in range(N)])


def study_of(metadata, *group, **roles):
    counts = np.random.default_rng(0).poisson(50, (20, len(metadata)))
    return read_study(
        biom.Table(counts, list("abcdefghijklmnopqrst"), metadata.index), metadata, Question(*group, **roles)
    )


def design_of(metadata, *group, **roles):
    return study_of(metadata, *group, **roles).design


def coefficient(contrast, outcome):
    return np.linalg.lstsq(np.column_stack([contrast.nuisance, contrast.tested]), outcome[contrast.rows], rcond=None)[
        0
    ][-1]


def test_each_pair_of_groups_has_its_own_samples(metadata):
    design = design_of(metadata, "diet", reference="b", comparisons="all-pairs")
    outcome = metadata["diet"].map({"a": 1.0, "b": 3, "c": 8}).to_numpy()
    assert {each.name: coefficient(each, outcome) for each in design.contrasts} == pytest.approx(
        {"a / b": -2, "c / b": 5, "c / a": 7}
    )
    assert {len(each.rows) for each in design.contrasts} == {16}


def test_an_interaction_is_a_difference_of_differences_or_of_slopes(metadata):
    is_c = (metadata["diet"] == "c").to_numpy()
    for column, values in [("visit", metadata["visit"] == "late"), ("age", metadata["age"])]:
        outcome = 5 * is_c + (2 + 3 * is_c) * values.to_numpy()
        contrasts = design_of(metadata, "diet", interaction=column).contrasts
        assert [coefficient(each, outcome) for each in contrasts] == pytest.approx([0, 3], abs=1e-9)


@pytest.mark.parametrize(
    ("roles", "fact"),
    [
        ({"group": "dose"}, TakenAsLevels("dose", "1", True)),
        ({"group": "dose", "continuous": ("dose",)}, TakenAsNumber("dose")),
        ({"group": "day"}, TakenAsNumber("day")),
        ({"group": "day", "reference": "4"}, TakenAsLevels("day", "4")),
        ({"group": "diet", "interaction": "day"}, TakenAsNumber("day")),
        ({"group": "diet", "covariates": ("day",)}, TakenAsLevels("day", "1", True)),
        ({"group": "diet", "covariates": ("age",)}, TakenAsNumber("age")),
        ({"group": "diet", "covariates": ("weight",), "subject": "who"}, TakenAsNumber("weight")),
    ],
)
def test_few_whole_numbers_each_repeated_are_levels(metadata, roles, fact):
    assert fact in design_of(metadata.assign(weight=metadata["who"] + 20), **roles).facts


@pytest.mark.parametrize(
    "word", ["NA", "n/a", "Not applicable", "missing: not provided", "restricted access", "Unspecified"]
)
@pytest.mark.parametrize("n_missing", [2, 12])
def test_words_for_missing_leave_numbers_numbers(metadata, word, n_missing):
    metadata["age"] = [word] * n_missing + [str(age) for age in metadata["age"][n_missing:]]
    study = study_of(metadata[["age"]], "age")
    assert MissingWords("age", (word,), n_missing) in study.facts
    assert list(study.left_out.index) == list(metadata.index[:n_missing])
    assert TakenAsNumber("age") in study.facts


def test_among_labels_only_the_archives_words_are_missing(metadata):
    metadata["diet"] = ["not collected"] * 3 + ["NA", "EU", "AS"] * 7
    design = design_of(metadata, "diet")
    assert design.levels["diet"] == ["AS", "EU", "NA"]
    assert PlaceholderLevels("diet", ("NA",)) in design.facts


def test_a_label_typed_otherwise_is_one_group_or_is_refused(metadata):
    metadata["diet"] = ["caf\u00e9", "cafe\u0301", "tea"] * 8
    assert design_of(metadata, "diet").levels["diet"] == ["caf\u00e9", "tea"]
    for typed in ("tea.", "\uff54ea"):
        metadata.loc["s00", "diet"] = typed
        with pytest.raises(ValueError, match="is ambiguous"):
            design_of(metadata, "diet")


def test_another_word_cannot_turn_ages_into_groups(metadata):
    metadata["age"] = ["refused"] * 14 + [str(age) for age in metadata["age"][14:]]
    with pytest.raises(ValueError, match="has 'refused'"):
        design_of(metadata, "diet", covariates=("age",))


@pytest.mark.parametrize("name", ["host_subject_id", "subject", "patient-id", "Mouse ID", "SubjectID", "animal.no"])
def test_repeated_subjects_must_be_heeded(metadata, name):
    metadata = metadata.rename(columns={"who": name})
    with pytest.raises(ValueError, match=r"`subject`.*covariate.*`independent`"):
        design_of(metadata, "visit")
    assert design_of(metadata, "visit", subject=name).contrasts[0].n_subjects == 12
    assert design_of(metadata, "visit", independent=True).contrasts[0].n_subjects == N
    assert len(design_of(metadata, "visit", covariates=(name,)).levels[name]) == 12
    assert design_of(metadata.iloc[::2], "visit").contrasts[0].n_subjects == 12


def test_subjects_as_a_covariate_limit_the_conclusions(metadata):
    metadata = metadata.rename(columns={"who": "donor"})
    assert TheseSubjectsAlone("donor") in study_of(metadata, "visit", covariates=("donor",)).facts


@pytest.mark.parametrize("roles", [{"group": "dose"}, {"group": "diet", "interaction": "dose"}])
def test_a_constant_number_to_test_is_not_called_a_covariate(metadata, roles):
    with pytest.raises(ValueError, match=r"'dose' is 2\.5 in all 24 samples"):
        design_of(metadata.assign(dose=2.5), **roles)


def test_missing_subjects_and_species_are_no_repeats(metadata):
    metadata = metadata.assign(subject=["not applicable"] * 4 + list(metadata.index[4:]), host="human")
    assert design_of(metadata, "visit").contrasts[0].n_subjects == N


def test_an_empty_cell_of_an_interaction_costs_only_its_contrast(metadata):
    design = design_of(metadata[(metadata["diet"] != "c") | (metadata["visit"] == "late")], "diet", interaction="visit")
    assert [each.name for each in design.contrasts] == ["b / a by late / early"]
    assert NotEstimable(("c / a by late / early",)) in design.facts


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"group": "diet", "covariates": ("diet:visit",)}, "as `interaction`"),
        ({"group": "dose", "covariates": ("age", "who")}, "confounded with 'who'.*can't be told apart"),
        ({"group": "diet", "continuous": ("age",)}, "not the group, the interaction or a covariate"),
        ({"group": "diet", "continuous": ("diet",)}, "must hold finite numbers"),
        ({"group": "diet", "subject": "who", "independent": True}, "contradict"),
        ({"group": "diet", "subject": "diet"}, "one role"),
    ],
)
def test_mistakes_are_named(metadata, roles, message):
    with pytest.raises(ValueError, match=message):
        design_of(metadata, **roles)
