"""The methods paragraph, filled in from the run."""

from q2_dbotu.reports import design_methods, release, with_citations
from q2_dbotu.reports.groups.findings import Findings
from q2_dbotu.reports.groups.summary import question


def methods_paragraph(findings: Findings) -> str:
    settings, fit = findings.settings, findings.results.fit
    verb = "tested" if findings.is_answered else "described"
    chosen = "named in advance"
    if not settings["features"]:
        chosen = f"with a prevalence of at least {100 * settings['min_prevalence']:.3g}%"
    depth = f", and those analysed had at least {settings['sampling_depth']:,} reads" if findings.has_reads else ""
    units = "features"
    if level := settings["level"]:
        units = f"taxa at level {level} of the taxonomy" if isinstance(level, int) else f"taxa at the rank of {level}"
    return " ".join(
        [
            f"We {verb} {question(findings)}, using compare-groups of {release(findings.results.version)}.",
            *design_methods(findings.results.design),
            f"{_exclusions(findings)}{depth}.",
            f"Of {fit['n-features-in-table']:,} {units}, the {findings.tests['feature-id'].nunique():,} {chosen} were "
            f"{verb} ({fit['share-of-reads-tested']:.1%} of reads).",
            *map(with_citations, findings.results.methods),
            f"The random seed was {settings['random_seed']}.",
        ]
    )


def _exclusions(findings: Findings) -> str:
    fit, left_out = findings.results.fit, findings.results.left_out
    if not (n_lost := fit["n-samples-in-table"] - fit["n-samples"]):
        return "No sample was excluded"
    reasons = left_out["reason"][left_out["kind"] == "sample"].str.replace(r": \d.*", "", regex=True)
    why = "; ".join(f"{reason}: {count:,}" for reason, count in reasons.value_counts().sort_index().items())
    return f"We excluded {n_lost:,} of {fit['n-samples-in-table']:,} samples ({why})"
