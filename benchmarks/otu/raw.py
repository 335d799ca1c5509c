"""Raw reads: do artefacts grow with depth, and are sisters one base from a parent kept?"""

import itertools
from collections import Counter
from unittest.mock import patch

import biom
import numpy as np
import pandas as pd
import scipy.sparse

from benchmarks.common import parser_with_data, print_table
from benchmarks.otu.accuracy import METHODS, ours
from benchmarks.otu.studies import Study, load_study
from q2_dbotu.otu.errors import constants
from q2_dbotu.study.table import checked_counts, feature_ids, sample_ids

_SHARES = (0.01, 0.02, 0.04, 0.08)  # of a sister's reads to its parent's
_RAW_MOCKS = ("miseq-sop-raw", "mocks/coi-raw")
_GRID = {"UNFORESEEN_READS": (0.5, 2, 8), "SISTER_COST": (1, 10, 30)}
_BASES = np.frombuffer(b"ACTG", np.uint8)  # in this order, XOR with 3 is a transition


def main() -> None:
    data = parser_with_data(__doc__).parse_args().data
    print_table("A simulated mock of 20 strains and 4 sisters", [_at_depth(10**power) for power in (4, 5, 6)])
    implanted = {name: _with_sisters(load_study(data / name)) for name in _RAW_MOCKS}
    rows = []
    for (name, (study, sisters)), method in itertools.product(implanted.items(), ("error-model", "unoise3")):
        is_kept = METHODS[method](study)["otu-id"][sisters.index] == sisters.index
        kept = {f"{share:.0%}": f"{each.sum()} of {len(each)}" for share, each in is_kept.groupby(sisters)}
        rows.append({"Study": name, "Method": method} | kept)
    print_table("Sisters kept, by their share of the parent's reads", rows)
    print_table("Each study under the constants that are best for the other", _left_out(implanted))


def deep_mock(n_reads: int, seed: int = 0, length: int = 230) -> Study:
    """Return three replicates with 5% chimeras. Errors rise along the read, and some contexts err 60 times as often."""
    rng = np.random.default_rng(seed)
    strains = np.tile(rng.integers(4, size=length, dtype=np.uint8), (20, 1))
    strains ^= rng.integers(4, size=strains.shape, dtype=np.uint8) * (rng.random(length) < 0.3)
    sisters = strains[: len(_SHARES)].copy()
    sisters[np.arange(len(sisters)), rng.integers(length, size=len(sisters))] ^= 3
    strains, shares = np.vstack([strains, sisters]), np.sort(rng.lognormal(0, 1, len(strains)))[::-1]
    shares = np.append(shares, shares[: len(_SHARES)] * _SHARES)
    contexts = sum(np.roll(strains, shift, axis=1).astype(int) << 2 * (shift + 1) for shift in range(-1, 4))
    by_cycle = rng.lognormal(0, 0.6, length) * np.linspace(1e-5, 1e-4, length)
    rates = np.exp(0.6 * rng.standard_t(5, (4**5, 3))).clip(max=60)[contexts] * by_cycle[:, None]
    rates += np.array([2e-5, 2e-5, 3e-4]) * rng.lognormal(0, 0.5, rates.shape)  # the polymerase's

    sources = rng.choice(len(strains), n_reads, p=shares / shares.sum())
    reads, spliced = strains[sources], np.flatnonzero(rng.random(n_reads) < 0.05)
    is_left = np.arange(length) < rng.integers(length, size=(len(spliced), 1))
    reads[spliced] = np.where(is_left, reads[spliced], reads[rng.choice(n_reads, len(spliced))])
    for strain, own in enumerate(rates.reshape(len(strains), -1)):
        rows = np.flatnonzero(sources == strain)
        errors = rng.choice(len(own), rng.poisson(own.sum() * len(rows)), p=own / own.sum())
        reads[rng.choice(rows, len(errors)), errors // 3] ^= (errors % 3 + 1).astype(np.uint8)
    rows, spelt = pd.factorize(_BASES[reads].view(f"S{length}").ravel().astype(object))
    counts = scipy.sparse.csr_matrix((np.ones(n_reads), (rows, rng.integers(3, size=n_reads))))
    texts, true = [each.decode() for each in spelt], [each.tobytes().decode() for each in _BASES[strains]]
    return Study(biom.Table(counts, texts, ["a", "b", "c"]), {text: text for text in texts}, {x: x for x in true})


def _at_depth(n_reads: int) -> dict[str, object]:
    study = deep_mock(n_reads)
    reads = pd.Series(study.table.sum("observation"), feature_ids(study.table))
    row: dict[str, object] = {"Reads": f"{n_reads:,}"}
    for method in ("error-model", "unoise3"):
        otus = set(METHODS[method](study)["otu-id"].dropna())
        false = reads[list(otus - set(study.strain_of))]
        row[f"{method}: kept; false, of 2+ reads; of 1"] = (
            f"{len(otus) - len(false)}; {false.gt(1).sum()}; {false.eq(1).sum()}"
        )
    return row


def _with_sisters(study: Study, n_parents: int = 16) -> tuple[Study, pd.Series]:
    """Change one base in a share of each abundant OTU's correct reads. Return each new sister's share too."""
    rng, counts, ids = np.random.default_rng(0), checked_counts(study.table), feature_ids(study.table)
    is_otu = ours(study)["otu-id"].eq(ids).to_numpy()
    parents = np.argsort(-np.asarray(counts.sum(axis=1)).ravel() * is_otu, kind="stable")[:n_parents]
    sequences, id_of = dict(study.sequences), {study.sequences[id_]: id_ for id_ in ids}
    cells, shares = Counter({(ids[row], sample): size for (row, sample), size in counts.todok().items()}), {}
    for parent, share in zip(parents, itertools.cycle(_SHARES)):
        text = study.sequences[ids[parent]]
        site, change = rng.integers(len(text)), rng.choice([1, 2, 3], p=[0.2, 0.2, 0.6])
        text = text[:site] + "ACTG"["ACTG".index(text[site]) ^ change] + text[site + 1 :]
        sister = id_of.get(text, text)
        sequences[sister], shares[sister] = text, share
        for sample, size in enumerate(rng.binomial(counts[parent].toarray()[0], share)):
            cells.update({(sister, sample): size, (ids[parent], sample): -size})
    table = pd.Series(cells).unstack(fill_value=0)
    table = biom.Table(table.to_numpy(), table.index, np.array(sample_ids(study.table))[table.columns])
    return Study(table, sequences, mock=study.mock), pd.Series(shares)


def _left_out(implanted: dict[str, tuple[Study, pd.Series]]) -> list[dict[str, object]]:
    """A sister lost counts as much as an artefact left."""
    tried = [dict(zip(_GRID, values, strict=True)) for values in itertools.product(*_GRID.values())]
    outcomes = np.zeros((len(implanted), len(tried), 2), int)
    for (row, (study, sisters)), (turn, changes) in itertools.product(enumerate(implanted.values()), enumerate(tried)):
        with patch.multiple(constants, **changes):
            otus = ours(study)["otu-id"]
        is_kept = otus[sisters.index] == sisters.index
        outcomes[row, turn] = is_kept.sum(), study.mock.outcome(otus.mask(otus.isin(sisters.index)))[2]
    best = (outcomes[::-1] @ [1, -1]).argmax(axis=1)
    return [
        {"Study": name, "Constants": tried[turn], "Sisters kept": each[turn, 0], "Artefacts left": each[turn, 1]}
        for name, turn, each in zip(implanted, best, outcomes, strict=True)
    ]


if __name__ == "__main__":
    main()
