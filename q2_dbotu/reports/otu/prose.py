"""The OTU report's sentences: its summary, its methods and what each reason means."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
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
        "Distributed differently",
        "It is close to a more abundant OTU, but is distributed differently across the samples.",
    ),
    "distance": ("No likely parent", "Nothing that has enough reads to be its parent has a similar sequence."),
    "abundance": ("Too common to be an error", "It has too many reads to be an error of any similar feature."),
    "no-reads": ("No reads", "It has no reads in this table, so there was nothing to test."),
    "edited": ("Edited by hand", "The membership doesn't put it where its recorded test did."),
}
_MODEL_REASONS = {
    "merged": ("Error", "Its sequence, reads and samples fit an error of a more abundant feature."),
    "chimera": ("Chimera", "It is the start of one more abundant feature and the end of another."),
    "twin": (
        "Copy",
        "It is the same sequence as another feature, but on the other strand, of another length, or with another "
        "variant of the primer.",
    ),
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
    found = [counted(numbers.get("merged", 0), "error"), counted(numbers.get("chimera", 0), "chimera")]
    n_apart = numbers.get("organism", 0) + numbers.get("distribution", 0)
    copies = f" It merged {_copies(numbers['twin'])} of other features." if "twin" in numbers else ""
    kept = " Chimeras were left as OTUs, and marked." if _keeps_chimeras(tallies) else ""
    apart = f"It kept {counted(n_apart, 'feature')} apart from similar, far more abundant ones."
    return f"The error model found {listed(found)}.{_low_scores(tallies)}{kept}{copies} {apart}"


def _copies(number: int) -> str:
    return f"{number:,} {'copy' if number == 1 else 'copies'}"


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
    copies = ", other than copies," if tallies.features["reason"].eq("twin").any() else ""
    return f"Merged features of {FEW_READS} or more reads{copies} all shared a sample with the OTU that they joined."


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
    chimeras = ", not counting chimeras," if tallies.features["reason"].eq("chimera").any() else ""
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
        return _model_procedure(tallies, settings)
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


def _model_procedure(tallies: Tallies, settings: Settings) -> str:
    samples = (
        f"A feature merged only if its distribution across samples did not differ (p > {settings['pval-crit']:g})."
        if applied_test(settings)
        else "The test of distributions across samples was switched off."
    )
    sentences = [
        "Features were grouped into operational taxonomic units (OTUs) with the error model of the QIIME 2 plugin "
        f"q2-dbotu {settings['version']}, which extends distribution-based clustering {cite('preheim2013')}.",
        "Each feature was weighed as a sequencing error, a chimera or an organism, at rates learnt from the table.",
        f"An error had to be less than {100 * settings['gen-crit']:g}% apart from its parent, and a chimera from the "
        "splice of its two parents.",
        _abundance_rule(tallies, settings["abund-crit"]),
        samples,
        *_merges(tallies),
    ]
    return " ".join(sentences)


def _abundance_rule(tallies: Tallies, abund_crit: float) -> str:
    """State the rule with its exception, as far as this run made use of it."""
    features, rule = tallies.features, f"A parent needed more than {abund_crit:g} times the feature's reads"
    is_copy, is_artefact = (features["reason"].isin(each).to_numpy() for each in (["twin"], ["merged", "chimera"]))
    heads = np.where(is_copy, tallies.partner_row, np.arange(len(features)))
    reads = np.bincount(heads, features["reads"], len(features))[heads]
    own, parents = reads[is_artefact], reads[tallies.partner_row[is_artefact]]
    is_below = parents <= abund_crit * own
    if not is_below.any():
        return f"{rule}."
    return (
        f"{rule}, with an allowance for chance in small counts. That allowance applied to "
        f"{counted(is_below.sum(), 'feature')} of at most {counted(int(own[is_below].max()), 'read')}, whose parents "
        f"had at least {np.floor(10 * (parents[is_below] / own[is_below]).min()) / 10:g} times as many."
    )


def _merges(tallies: Tallies) -> Iterator[str]:
    features = tallies.features
    errors, chimeras, copies = (features["distance"][features["reason"].eq(x)] for x in ("merged", "chimera", "twin"))
    if len(errors):
        yield f"{counted(len(errors), 'error')} joined a parent, {_how_far(errors)}."
    if len(chimeras) and _keeps_chimeras(tallies):
        yield f"We marked and kept {counted(len(chimeras), 'chimera')}."
    elif len(chimeras):
        yield (
            f"{counted(len(chimeras), 'chimera')} joined the parent that gave most of the sequence, "
            f"{_how_far(chimeras)}."
        )
    if _low_scores(tallies):
        yield "Features with few reads needed less evidence to merge."
    if features["primer-bases"].gt(0).any():
        yield "Differences within primers were ignored."
    if len(copies):
        yield f"We merged {_copies(len(copies))} that differed from another feature only in strand, length or primer."


def _how_far(distances: pd.Series) -> str:
    return f"at a median distance from it of {distances.median():.1%} and at most {distances.max():.1%}"


def _remark(settings: Settings) -> str:
    if not applied_test(settings):
        return " The distribution test was switched off."
    if settings["test"] == "calibrated":
        return " This distribution test differs from that of dbOTU3."
    if settings["test"] == "chi-squared" and "random-seed" in settings:
        return f" The random seed was {int(settings['random-seed'])}."
    return ""
