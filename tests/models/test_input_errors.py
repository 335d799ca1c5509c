"""Bad input gets a message in the user's terms."""

import numpy as np
import pandas as pd
import pytest

from q2_dbotu.latent import fit_latent_model

FACTOR = "eta =~ y1 + y2 + y3"


def refusal(data, model, **options):
    with pytest.raises(ValueError) as caught:
        fit_latent_model(data, model, **options)
    assert not isinstance(caught.value, np.linalg.LinAlgError)
    return str(caught.value)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("y1 ~ Gruop", "no column 'Gruop'. Did you mean 'group'?"),
        ("group ~ y1", "Column 'group' must hold finite numbers, but has 'case', 'control'"),
        ("eta =~ y1 + y2", "the values of eta=~y2, y1~~y1, y2~~y2, eta~~eta apart"),
        (f"{FACTOR}; eta + y1 + y2 + y3 ~ age", "the values of eta~age, y1~age, y2~age, y3~age apart"),
        ("eta =~ NA*y1 + y2 + y3", "the values of eta=~y1, eta=~y2, eta=~y3, eta~~eta apart"),
        (f"{FACTOR}; y1 ~~ 0*y1; y2 ~~ 0*y2", "no variation of their own"),
        ("y1 ~ 1*y2; y2 ~ 1*y1", "loop of regressions"),
        ("y1 ~ group*age", "the variable 'group' would only be a label"),
        (f"{FACTOR}; y4 ~ eta*age", "the variable 'eta' would only be a label"),
        (f"{FACTOR}; etta ~ age", "Did you mean 'eta'?"),
        (f"{FACTOR}; y4 ~ eta:age", "an interaction with a latent variable"),
        ("y1 ~ a*age; d := a*b", "uses 'b', which is neither a label nor defined before it"),
        ("y1 ~ a*age; a := 2*a", "already names a parameter"),
        ("y1 ~ a*age; d := 2*a; d == 1", "constrains the defined parameter 'd'"),
        ("y1 ~ age; d := 2", "uses no free parameter"),
        ("y1 ~ a*age; d := " + "(" * 99 + "a" + ")" * 99, "a simpler definition"),
        ('y1 ~ age; y2 ~ equal("y1~aeg")*age', "Did you mean 'y1~age'?"),
        ("y1 ~ y1", "on both sides"),
        ("y1 ~ 1*age + 2*age", "gives y1~age twice"),
        ("eta =~ a*y1 + a*y2 + y3; a == 2", "fixed at both 1 and 2"),
        ("y1 ~ a*age; a == aa", "'aa', which labels no parameter"),
        ("y1 ~~ -1*y1", "below zero"),
        ("y1 ~~ 1*y1; y1 ~ 0*1", "nothing to estimate"),
        ("y1 ~ site[D]", "no level 'D'"),
        ("y1 ~ site[A]", "is the reference level"),
        ("y1 ~ age[40]", "analysed as a number"),
        ("a =~ b; b =~ a", "has no outcome"),
        ("eta =~ " + "+".join(f"v{number}" for number in range(101)), "101 outcomes, and the limit is 100"),
    ],
    ids=lambda text: text[:30],
)
def test_faults_of_the_model(study, model, message):
    assert message in refusal(study, model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(age=d.age.astype(object).mask(d.index == "s05", "old")), "has 'old' for 's05'"),
        (lambda d: d.assign(age=d.age.astype(str).str.replace(".", ",", regex=False)), "with a decimal point"),
        (lambda d: d.assign(y2=d.y2.mask(d.index == "s01", -np.inf)), "has '-inf' for 's01'"),
        (lambda d: d.assign(age=d.age.astype(str).mask(d.index == "s03", "many")), "has 'many' for 's03'"),
        (lambda d: d.assign(y2=3.0), "The outcome 'y2' is constant"),
        (lambda d: d.assign(age=3.0), "The covariate 'age' is constant"),
        (lambda d: d.assign(age=5 * (d.group == "case")), "'group[control]', 'age' are collinear"),
        (lambda d: d.assign(y3=1 - d.y1 - d.y2), "'y1', 'y2', 'y3' are collinear"),
        (lambda d: d.assign(y2=2 * d.age), "'age', 'y2' are collinear"),
        (lambda d: d.assign(group="case"), "only one group, 'case'"),
        (lambda d: d.assign(group=d.group.mask(d.index == "s01", "Case")), "'Case', 'case' differ only in case"),
        (lambda d: d.assign(group=d.group.mask(d.index == "s01", "case ")), "'case', 'case ' differ only in case"),
        (lambda d: d.assign(group=d.index), "40 different labels for 40 samples"),
        (lambda d: d.assign(age=20240101 + d.age), "Subtract a constant"),
        (lambda d: d.assign(y1=d.y1 * 1e200), "too extreme"),
        (lambda d: d.assign(y2=np.nan), "'y2' is missing for 40 of 40"),
        (lambda d: d.iloc[14:19], "Too few subjects: 5 can be analysed, and this model needs at least 6"),
        (lambda d: d.iloc[:0], "Too few subjects: 0"),
        (lambda d: d.rename(index={"s01": "s00"}), "more than one row for 's00'"),
        (lambda d: d.rename(columns={"y4": "y1"}), "2 columns named 'y1'"),
    ],
)
def test_faults_of_the_data(study, change, message):
    assert message in refusal(change(study), f"{FACTOR}; eta ~ group + age")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hypotheses": ["y1~age"]}, "The model has no parameter y1~age"),
        ({"hypotheses": ["eta~aeg"]}, "Did you mean 'age'?"),
        ({"hypotheses": ["age - site"]}, "written as outcome~covariate"),
        ({"hypotheses": ["aeg"]}, "Did you mean 'age'?"),
        ({"hypotheses": ["eta~age, eta~site"]}, "Give each one separately"),
        ({"links": np.array(["y1~~y2", "y1~~y5"])}, "'y5' is not an outcome"),
        ({"hypotheses": ["eta=~y1"]}, "fixes its value at 1"),
        ({"hypotheses": ["eta~age - eta~age"]}, "fixes its value at 0"),
        ({"hypotheses": ["eta~site - eta~age"]}, "name the level in each term"),
        ({"hypotheses": ["eta~age -"]}, "The hypothesis has a syntax mistake"),
        ({"links": ["eta~age"]}, "already in the model"),
        ({"links": ["y1~~y5"]}, "'y5' is not an outcome or a latent variable"),
        ({"links": ["y1~grup"]}, "Did you mean 'group'?"),
        ({"links": ["y1~~y2 + y1~~y3"]}, "must be one parameter"),
        ({"reference_levels": ["site=a"]}, "Did you mean 'A'?"),
        ({"reference_levels": ["Site=A"]}, "Did you mean 'site'?"),
        ({"reference_levels": ["A"]}, "Write column=level"),
        ({"reference_levels": ["site=A", "site=B"]}, "two reference levels"),
        ({"missing": "ml"}, "Choose one of 'fiml', 'drop'"),
        ({"subject": "mouse"}, "no column 'mouse'"),
        ({"subject": "group"}, "Too few subjects: 'group' names 2"),
        ({"subject": "site", "independent": True}, "contradict each other"),
        ({"n_resamples": -1}, "n_resamples must be a whole number"),
        ({"random_seed": None}, "random_seed must be a whole number"),
    ],
)
def test_faults_of_the_options(study, options, message):
    assert message in refusal(study, f"{FACTOR}; eta ~ site + age", **options)


def wide(n, p):
    data = pd.DataFrame(np.random.default_rng(0).standard_normal((n, p))).add_prefix("y")
    return data.assign(x=np.arange(n) % 2), " + ".join(data)


def test_a_likelihood_without_a_maximum_does_not_converge():
    data, outcomes = wide(6, 6)
    assert "didn't converge from any starting values. There are too few subjects" in refusal(data, f"{outcomes} ~ x")


def test_copied_outcomes_are_named_when_outcomes_outnumber_subjects():
    data, outcomes = wide(8, 10)
    assert "'y2', 'y7' are collinear" in refusal(data.assign(y7=-data.y2), f"eta =~ {outcomes}")


def test_oversized_jobs_are_refused():
    data, outcomes = wide(120, 50)
    assert "1,375 free parameters, and the limit is 1,000" in refusal(data, f"{outcomes} ~ x")
    data, outcomes = wide(5000, 20)
    assert "would take too long" in refusal(data, f"eta =~ {outcomes}; eta ~ x", n_resamples=1_000_000)


def test_an_outcome_that_predicts_must_vary_too(study):
    assert "'y1' varies very little" in refusal(study.assign(y1=study.y1 + 1e7), "y1 ~ age; y2 ~ y1")
