"""The features and counts that report.js lets the reader explore: as many as keep the page quick."""

import numpy as np
import pandas as pd

from q2_dbotu.otu.membership import reversed_features
from q2_dbotu.reports.otu.prose import Reasons
from q2_dbotu.reports.otu.tallies import NO_ROW, Tallies

MAX_FEATURES = 50_000
MAX_DOUBTFUL = 10_000
MAX_COUNTS = 1_000_000


def rows_pointed_to(tallies: Tallies, drawn: pd.Index) -> np.ndarray:
    """Return the rows to which the page leads its reader: the merges drawn, the doubtful ones, and their OTUs."""
    doubtful = [np.flatnonzero(each)[:MAX_DOUBTFUL] for each in (tallies.is_unshared, tallies.is_across)]
    return _with_partners(tallies, np.union1d(drawn, np.concatenate(doubtful)))


def rows_to_list(tallies: Tallies, pointed_to: np.ndarray) -> np.ndarray:
    """Return those rows, the most abundant features and their OTUs."""
    return _with_partners(tallies, np.union1d(pointed_to, np.arange(min(len(tallies.features), MAX_FEATURES))))


def rows_to_chart(tallies: Tallies, listed: np.ndarray, pointed_to: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the rows whose counts the page holds, and whether they are all the listed ones that are in a pair."""
    partners = tallies.partner_row[listed]
    paired = listed[(partners != NO_ROW) | np.isin(listed, np.append(partners, tallies.second_row[listed]))]
    by_priority = np.concatenate([pointed_to, np.setdiff1d(paired, pointed_to)])
    fits = np.cumsum(tallies.counts.getnnz(axis=1)[by_priority]) <= MAX_COUNTS
    return by_priority[fits], bool(fits.all())


def explorer_data(tallies: Tallies, listed: np.ndarray, charted: np.ndarray, reasons: Reasons) -> dict[str, object]:
    """Return columns of the listed features and their OTUs. Features refer to each other by place in the list."""
    features = tallies.features.iloc[listed]
    otus = tallies.otus[tallies.otus.index.isin(features.index)]
    place_of = pd.Index(listed).get_indexer
    taxon_codes, taxa = pd.factorize(features["taxon"])
    is_jsd = features["divergence"].notna().any()
    counts = tallies.counts[charted]
    is_spliced = (tallies.second_row[listed] != NO_ROW) & features[["breakpoint", "length"]].notna().all(
        axis="columns"
    ).to_numpy()
    across = np.flatnonzero(features["across-genera"])
    return {
        "features": {
            "row": listed,
            "id": features.index,
            "label": features["label"],
            "taxon": taxon_codes,
            "otu": place_of(tallies.otu_row[listed]),
            "partner": place_of(tallies.partner_row[listed]),
            "reason": pd.Index(list(reasons)).get_indexer(features["reason"].astype(object)),
            "reads": features["reads"],
            "samples": features["samples"],
            "shared": features["shared-samples"].fillna(0),
            "distance": _brief(features["distance"]),
            "evidence": _brief(features["divergence" if is_jsd else "p-value"]),
            "score": _brief(features["artefact-score"]),
        },
        "otus": {
            "feature": features.index.get_indexer(otus.index),
            "features": otus["features"],
            "reads": otus["reads"],
            "samples": otus["samples"],
            "acrossGenera": otus["merges-across-genera"],
        },
        "counts": {
            "feature": place_of(charted),
            "start": counts.indptr,
            "sample": counts.indices,
            "reads": counts.data,
        },
        "chimeras": {
            "feature": np.flatnonzero(is_spliced),
            "second": place_of(tallies.second_row[listed][is_spliced]),
            **{name: features[name][is_spliced] for name in ("breakpoint", "length", "edits")},
        },
        "acrossGenera": list(zip(across.tolist(), features["conflicting-rank"].iloc[across], strict=True)),
        "reversed": np.flatnonzero(reversed_features(features)),
        "unshared": np.flatnonzero(tallies.is_unshared[listed]),
        "samples": tallies.samples.index,
        "taxa": taxa,
        "reasons": [[reason, *words] for reason, words in reasons.items()],
        "isJsd": is_jsd,
    }


def _with_partners(tallies: Tallies, rows: np.ndarray) -> np.ndarray:
    links = np.array([tallies.otu_row, tallies.partner_row, tallies.second_row])
    while len(more := np.setdiff1d(links[:, rows], np.append(rows, NO_ROW))):
        rows = np.union1d(rows, more)
    return rows


def _brief(numbers: pd.Series) -> list[float]:
    return [float(f"{number:.4g}") for number in numbers.astype(float)]
