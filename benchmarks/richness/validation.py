"""The default model on real reads that were not denoised: held out, and clustered afresh."""

from pathlib import Path

import biom
import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.stats import gmean

from benchmarks.common import load_table, parser_with_data, print_table
from benchmarks.otu.measures import load_sequences
from benchmarks.richness.peers import peer_results, pitman_yor
from benchmarks.richness.scoring import (
    as_table,
    held,
    held_by_measure,
    load_counts,
    median_error,
    of_richness,
    predict,
    predictions,
    thinned,
)
from q2_dbotu.otu import assign_otus, merge_table
from q2_dbotu.richness import estimate_richness, fit_richness
from q2_dbotu.richness.checks.validation import SCORED_LEVEL
from q2_dbotu.richness.measures import MEASURES
from q2_dbotu.richness.sample import Sample
from q2_dbotu.richness.table import SampleTable

STUDIES = ("bci", "global-patterns", "lulu", "miseq-sop-raw")
_LEFT_OUT = ("soilrep", "bean-rhizosphere", "stool-storage", "hmp-454")
_CASES_PER_STUDY = 200
_MOST_SPLITS = 5
_DEEP = 5000


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    studies = {name: load_counts(data / name) for name in (*STUDIES, *_LEFT_OUT)}
    for share in (0.1, 0.5):
        compare_on_held_out_reads(studies, share)
    check_small_and_mixed_tables(studies)
    check_far(studies)
    check_against_inext(studies["bci"])
    check_otus(data / "miseq-sop-raw")


def compare_on_held_out_reads(studies: dict[str, np.ndarray], share: float) -> None:
    scores, ratios = {}, {}
    for name, counts in studies.items():
        rng = np.random.default_rng(0)
        n_splits = min(round(_CASES_PER_STUDY / len(counts)), _MOST_SPLITS)
        splits = [thinned(counts, (share * counts.sum(axis=1)).astype(int), rng) for _ in range(n_splits)]
        scores[name] = pd.concat(predict(kept, counts) for kept in splits)
        cases = [(row[row > 0], reads) for kept in splits for row, reads in zip(kept, counts.sum(axis=1), strict=True)]
        peers = {
            "Pitman–Yor": np.array([pitman_yor(Sample.of(row), reads) for row, reads in cases]),
            "preseqR": peer_results("preseqr", cases)[:, 0],
            "iNEXT": peer_results("inext", cases)[:, 0],
        }
        ours, truth = of_richness(scores[name])[["estimate", "truth"]].to_numpy().T
        ratios[name] = {
            peer: np.abs(ours - truth)[np.isfinite(theirs)].mean() / np.nanmean(np.abs(theirs - truth))
            for peer, theirs in peers.items()
        }
    scores["first four"] = pd.concat(scores[name] for name in STUDIES)
    ratios["first four"] = {peer: gmean([ratios[name][peer] for name in STUDIES]) for peer in peers}
    rows = [
        {"Table": name, "Cases": len(of_richness(part)), "Held": held_by_measure(part)}
        | {f"÷ {peer}": f"{ratio:.2f}" for peer, ratio in ratios[name].items()}
        for name, part in scores.items()
    ]
    print_table(f"From {share:.0%} of the reads: 90% intervals that held, and the mean error over each peer's", rows)


def check_small_and_mixed_tables(studies: dict[str, np.ndarray]) -> None:
    rng = np.random.default_rng(0)
    deep = {name: studies[name][:18, studies[name][:18].any(axis=0)] for name in STUDIES}
    kept = {name: thinned(counts, counts.sum(axis=1) // 10, rng) for name, counts in deep.items()}
    row: dict[str, object] = {}
    for size in (1, 2, 3):
        parts = [slice(start, start + size) for start in range(0, 18, size)]
        scores = pd.concat(predict(kept[name][part], deep[name][part]) for name in STUDIES for part in parts)
        row[f"Tables of {size}"] = f"{held(of_richness(scores)):.0%}"
    scores = pd.concat(
        predict(block_diag(kept[stranger][[place]], kept[host]), deep[stranger][[place]])
        for stranger in STUDIES
        for host in STUDIES
        for place in range(6 * (stranger != host))
    )
    row["One sample among another study's"] = f"{held(of_richness(scores)):.0%}"
    print_table("From a tenth of the reads: 90% intervals for richness that held", [row])


def check_far(studies: dict[str, np.ndarray]) -> None:
    rng, row = np.random.default_rng(0), dict[str, object]()
    for name, counts in studies.items():
        if np.median(counts.sum(axis=1)) > _DEEP:
            deep = counts[counts.sum(axis=1) > _DEEP]
            scores = predict(thinned(deep, np.ceil(deep.sum(axis=1) / 100).astype(int), rng), deep)
            row[name] = f"{held_by_measure(scores)}; {median_error(of_richness(scores)):.0%}"
    print_table("From a hundredth of the reads: 90% intervals that held, and the median error", [row])


def check_against_inext(counts: np.ndarray) -> None:
    counts, rows = counts[:10], []
    for task, settings in (("inext-hill", {"depth": 150}), ("inext-coverage", {"coverage": 0.8})):
        theirs = peer_results(task, [(row[row > 0], *settings.values()) for row in counts])
        ours = estimate_richness(as_table(counts), min_reliable_count=1, **settings)[list(MEASURES)]
        rows.append({"At": settings, **(ours / theirs - 1).abs().max().map("{:.4%}".format)})
    print_table("The largest difference from iNEXT in interpolation, over ten samples of bci", rows)


def check_otus(study: Path) -> None:
    raw, sequences = load_table(study), load_sequences(study / "seqs.fasta")
    counts = load_counts(study)
    half = biom.Table(
        thinned(counts, counts.sum(axis=1) // 2, np.random.default_rng(0)).T, raw.ids("observation"), raw.ids()
    )
    of_half, of_all = (merge_table(table, assign_otus(table, sequences)) for table in (half, raw))
    scores = of_richness(predictions(fit_richness(of_half, credible_level=SCORED_LEVEL), SampleTable(of_all).samples))
    row: dict[str, object] = {
        "90% intervals that held": f"{held(scores):.0%}",
        "Found ÷ predicted, median": f"{(scores['truth'] / scores['estimate']).median():.2f}",
    }
    print_table("call-otus run afresh on twice the reads", [row])


if __name__ == "__main__":
    main()
