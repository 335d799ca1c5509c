"""The OTU report's sentences: its summary, its methods and what each reason means."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from q2_dbotu.common.facts import Caution, worded
from q2_dbotu.otu.facts import facts_of
from q2_dbotu.reports import cite, counted, listed
from q2_dbotu.reports.otu.tallies import FEW_READS, Tallies
from q2_dbotu.study.table import looks_rarefied

Settings = Mapping[str, Any]
Reasons = Mapping[str, tuple[str, str]]

_SETTINGS = ["test", "gen-crit", "abund-crit", "pval-crit", "jsd-crit", "random-seed", "version"]
_FAR = 0.03  # beyond it, a merge that rests on distributions alone is often of two organisms

# By the value of `reason`: a name for the tables, and what it means.
_REASONS = {
    "merged": ("Merged", "It is close to a far more abundant OTU, and its distribution was not told apart from it."),
    "distribution": (
        "Own distribution",
        "It is close to a more abundant OTU, but is distributed differently across the samples.",
    ),
    "distance": ("Too distant", "No OTU that is abundant enough to take it has a sequence close enough to its own."),
    "abundance": ("Too abundant", "No OTU is abundant enough, compared with it, to be its source."),
    "no-reads": ("No reads", "It has no reads in this table, so there was nothing to test."),
    "edited": ("Edited by hand", "The membership doesn't put it where its recorded test did."),
}
_MODEL_REASONS = {
    "merged": ("Error", "Its reads, edits and samples fit an error of a more abundant feature."),
    "chimera": ("Chimera", "It is the start of one more abundant feature and the end of another."),
    "twin": ("Twin", "It is the same sequence as a more abundant feature, reversed or trimmed otherwise."),
    "organism": ("Close relative", "It is close to a more abundant feature, but doesn't look like an artefact of it."),
}

_TESTS = {
    "calibrated": "the plugin's own calibrated likelihood ratio test, which lets an error's rate vary between samples",
    "dbotu3": "the likelihood ratio test of dbOTU3",
    "chi-squared": "Pearson's chi-squared test, with a simulated p-value where expected counts were small",
}


def settings_of(membership: pd.DataFrame) -> Settings:
    """Return the settings that the membership records, each with one value for all features."""
    values = {name: membership[name].dropna().unique() for name in _SETTINGS if name in membership}
    return {name: found[0] for name, found in values.items() if len(found) == 1 and found[0] != ""}


def applied_test(settings: Settings) -> str | None:
    """Return the name of the distribution test, or None if it is unknown or was switched off."""
    return None if settings.get("pval-crit") == 0 else settings.get("test")


def reasons(settings: Settings) -> Reasons:
    return _MODEL_REASONS | _REASONS | (_MODEL_REASONS if settings.get("test") == "error-model" else {})


def summary(tallies: Tallies, settings: Settings, has_taxonomy: bool) -> list[str]:
    paragraphs = [_outcome(tallies)]
    if n_edited := tallies.is_edited.sum():
        paragraphs.append(f"The membership was edited: it overrules the test for {counted(n_edited, 'feature')}.")
    if settings.get("test") == "error-model":
        paragraphs.append(_kinds(tallies))
    elif n_apart := tallies.features["reason"].eq("distribution").sum():
        paragraphs.append(
            f"The distribution test kept {counted(n_apart, 'feature')} apart from similar, more abundant OTUs."
        )
    if tallies.is_merged.any():
        paragraphs += [_shared_samples(tallies), _genera(tallies, has_taxonomy)]
    n_far = tallies.features["distance"][tallies.is_merged].gt(_FAR).sum()
    if settings.get("test") != "error-model" and 2 * n_far > tallies.is_merged.sum():
        paragraphs.append(
            f"Most merges ({n_far:,} of {tallies.is_merged.sum():,}) join sequences more than {_FAR:.0%} apart. In a "
            "denoised table (DADA2, Deblur) these are often rare organisms, which the default test keeps apart."
        )
    return paragraphs


def cautions(tallies: Tallies, membership: pd.DataFrame) -> Iterator[str]:
    yield from worded(facts_of(membership), Caution)
    if looks_rarefied(tallies.samples["reads-before"]):
        yield (
            "All samples have the same depth, so the table looks rarefied. With fewer reads, real organisms are harder "
            "to tell from errors and more of them merge: call OTUs on the original table if there is one."
        )
    if "compared-with" not in membership and tallies.features["distance"].notna().any():
        yield (
            "The membership lacks the column compared-with, so edits by hand can't be told. A feature that was moved "
            "shows the distance and p-value of its earlier OTU."
        )


def methods(tallies: Tallies, settings: Settings) -> str:
    n_empty = tallies.features["reads"].eq(0).sum()
    empty = f" The table included {counted(n_empty, 'feature')} without reads." if n_empty else ""
    n_edited = tallies.is_edited.sum()
    edits = f" We then reassigned {counted(n_edited, 'feature')} by hand. [State why.]" if n_edited else ""
    return (
        f"{_procedure(tallies, settings)}{edits} From {counted(len(tallies.features), 'feature')} in "
        f"{counted(len(tallies.samples), 'sample')} ({counted(tallies.features['reads'].sum(), 'read')}), this gave "
        f"{counted(len(tallies.otus), 'OTU')}. No sample or read was removed.{empty}"
    )


def _outcome(tallies: Tallies) -> str:
    reads, n_merged = tallies.features["reads"], tallies.is_merged.sum()
    features = f"{counted(len(reads), 'feature')} in {counted(len(tallies.samples), 'sample')}"
    if not n_merged:
        return f"Nothing was merged: the table of {features} is unchanged, and each feature is an OTU of its own."
    moved = reads[tallies.is_merged].sum()
    return (
        f"The {features} became {counted(len(tallies.otus), 'OTU')}. Merging moved {counted(n_merged, 'feature')}, "
        f"with {moved:,} of the {reads.sum():,} reads, into other OTUs. No read was lost."
    )


def _kinds(tallies: Tallies) -> str:
    numbers = tallies.features["reason"].value_counts()
    nouns = {"merged": "error", "chimera": "chimera", "twin": "twin"}
    found = listed([counted(numbers.get(reason, 0), noun) for reason, noun in nouns.items()])
    n_apart = numbers.get("organism", 0) + numbers.get("distribution", 0)
    kept = " Chimeras were left as OTUs, and marked." if _keeps_chimeras(tallies) else ""
    apart = f"It kept {counted(n_apart, 'feature')} apart from similar, more abundant ones."
    return f"The error model found {found}.{_low_scores(tallies)} {apart}{kept}"


def _low_scores(tallies: Tallies) -> str:
    features = tallies.features
    is_unlikely = features["reason"].isin(["merged", "chimera"]) & features["artefact-score"].lt(0.5)
    if not is_unlikely.any():
        return ""
    return (
        f" Of those, {is_unlikely.sum():,}, with {counted(features['reads'][is_unlikely].sum(), 'read')} in all, had "
        "an artefact score under 0.5: a feature with few reads merges on less evidence."
    )


def _keeps_chimeras(tallies: Tallies) -> bool:
    return bool(tallies.otus["reason"].eq("chimera").any())


def _shared_samples(tallies: Tallies) -> str:
    if n_unshared := tallies.is_unshared.sum():
        return (
            f"Worth a look: {counted(n_unshared, 'merged feature')} of {FEW_READS} or more reads shared no sample "
            "with the OTU joined (its representative and earlier members), which is unusual for a sequencing error."
        )
    twins = ", twins apart," if tallies.features["reason"].eq("twin").any() else ""
    return f"Merged features of {FEW_READS} or more reads{twins} all shared a sample with the OTU that they joined."


def _genera(tallies: Tallies, has_taxonomy: bool) -> str:
    if not has_taxonomy:
        return "Give a taxonomy to see whether any merge joins two lineages."
    n_unknown = tallies.features["taxon"].eq("").sum()
    if n_unknown == len(tallies.features):
        return (
            "The taxonomy has none of the table's feature IDs, so lineages were not compared. Is it of another study?"
        )
    distances = tallies.features["distance"][tallies.features["across-genera"]]
    merges = counted(len(distances), "merge") if len(distances) else "No merge"
    apart = f", at a median sequence distance of {100 * distances.median():.2g}%" if distances.notna().any() else ""
    unknown = f" The taxonomy lacks {counted(n_unknown, 'feature')} of the table." if n_unknown else ""
    chimeras = ", chimeras apart," if tallies.features["reason"].eq("chimera").any() else ""
    return f"{merges}{chimeras} joined features whose lineages differ at the genus or above{apart}.{unknown}"


def _procedure(tallies: Tallies, settings: Settings) -> str:
    test = settings.get("test")
    threshold = "jsd-crit" if test == "jsd" else "pval-crit"
    if (
        test not in (*_TESTS, "jsd", "error-model")
        or not {"version", "gen-crit", "abund-crit", threshold} <= settings.keys()
    ):
        return (
            "Features were merged into operational taxonomic units (OTUs) with the QIIME 2 plugin q2-dbotu, following "
            "an imported membership that doesn't record all the settings. [State how the membership was made.]"
        )
    if test == "error-model":
        return _model_procedure(settings, _keeps_chimeras(tallies))
    criteria = [
        f"the OTU had more than {settings['abund-crit']:g} times as many reads",
        f"their sequences were less than {100 * settings['gen-crit']:g}% apart by edit distance",
    ]
    if applied_test(settings) == "jsd":
        criteria.append(
            "the Jensen-Shannon divergence of their distributions across samples was below "
            f"{settings['jsd-crit']:g} bits"
        )
    elif applied_test(settings):
        criteria.append(
            f"their distributions across samples did not differ (p > {settings['pval-crit']:g}) by {_TESTS[test]}"
        )
    return (
        "Features were grouped into operational taxonomic units (OTUs) by distribution-based clustering "
        f"{cite('preheim2013')} with the QIIME 2 plugin q2-dbotu {settings['version']}, using the abundance and "
        f"distance criteria of dbOTU3 {cite('olesen2017')}. In order of decreasing abundance, each feature joined "
        f"the nearest OTU such that {listed(criteria)}; otherwise it founded an OTU.{_remark(settings)}"
    )


def _model_procedure(settings: Settings, keeps_chimeras: bool) -> str:
    samples = (
        f"and a distribution across samples that did not differ from the parent's (p > {settings['pval-crit']:g})"
        if applied_test(settings)
        else "with the test of distributions switched off"
    )
    chimeras = "were marked and kept" if keeps_chimeras else "joined the parent that gave most of their sequence"
    return (
        "Features were grouped into operational taxonomic units (OTUs) with the error model of the QIIME 2 plugin "
        f"q2-dbotu {settings['version']}, which extends distribution-based clustering {cite('preheim2013')}. Each "
        "feature was weighed as a sequencing error, a chimera or an organism, at rates learnt from the table. An error "
        f"or chimera needed parents with more than {settings['abund-crit']:g} times its reads (if raw, at a lower "
        "limit), a sequence less than "
        f"{100 * settings['gen-crit']:g}% apart from theirs, {samples}. Errors joined their parent, and chimeras "
        f"{chimeras}. Features with few reads needed less evidence to merge. Copies of a sequence on the other "
        "strand, or trimmed otherwise, were merged."
    )


def _remark(settings: Settings) -> str:
    if not applied_test(settings):
        return " The distribution test was switched off."
    if settings["test"] == "calibrated":
        return " This distribution test differs from that of dbOTU3."
    if settings["test"] == "chi-squared" and "random-seed" in settings:
        return f" The random seed was {int(settings['random-seed'])}."
    return ""
