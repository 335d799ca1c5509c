"""The studies that cleaning is scored on, and the scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import scipy.sparse

from benchmarks.common import load_table
from q2_dbotu.contaminants.constants import Constants
from q2_dbotu.contaminants.libraries import Libraries
from q2_dbotu.contaminants.sources import Source, judge

# Sets that share samples or a laboratory's series are left out together.
FAMILIES = (
    ("karstens",),
    ("staggered-a", "staggered-b"),
    ("oral",),
    ("fish-plates",),
    ("mackerel-controls",),
    ("soil-euk",),
    ("miseq-sop",),
    ("coi-vtam",),
    ("implant-stool", "implant-body"),
)
SCORED = [name for family in FAMILIES for name in family]
CLEAN = ("moving-pictures", "atacama", "case-control/ravel-vaginal", "case-control/throat-smoking")
OTHER_CLEAN = ("bci", "cfs", "lulu", "soilrep", "global-patterns")
# Misleading blanks made from these shaped the checks of the blanks, and nothing else.
CHECKED = (
    *("udca-trial", "stool-storage", "hmp-454", "he-infants", "bean-rhizosphere"),
    *("case-control/gevers-ileum", "case-control/turnbaugh-obesity"),
)
# These played no part in shaping the method or choosing its constants.
UNSEEN = (
    "salish-edna",
    "vandeputte",
    "case-control/qin-cirrhosis",
    "case-control/kim-adenomas",
    "case-control/gastrectomy",
)


@dataclass(frozen=True)
class Scored:
    """A study with blanks, and for some of its counts the reads that are the sample's `own`."""

    table: biom.Table
    metadata: pd.DataFrame
    truth: pd.DataFrame

    @classmethod
    def load(cls, data: Path, name: str) -> "Scored":
        folder = data / "contamination" / name
        table, text = load_table(folder), dict.fromkeys(["sample-id", "sample", "feature"], str)
        metadata = pd.read_csv(folder / "metadata.tsv", sep="\t", dtype=text).set_index("sample-id").loc[table.ids()]
        return cls(table, metadata, pd.read_csv(folder / "truth.tsv", sep="\t", dtype=text))

    @property
    def options(self) -> dict:
        kinds = list(self.metadata["control"].dropna().unique())
        options = {name: name for name in ("concentration", "run") if name in self.metadata}
        return options | ({"blank_column": "control", "blank_values": kinds} if kinds else {})

    def libraries(self) -> Libraries:
        known = self.metadata.reindex(columns=["control", "run", "concentration"])
        run = pd.factorize(known["run"].fillna(""))[0]
        return Libraries.of(
            self.table.matrix_data.tocsr(), known["control"].notna().to_numpy(), run, known["concentration"].to_numpy()
        )

    def score(self, left: scipy.sparse.csr_matrix, features: Sequence[str], samples: Sequence[str]) -> dict[str, float]:
        """Return per cents: foreign reads removed, own reads lost, false counts cleared, true ones dropped."""
        rows = pd.Index(features).get_indexer(self.truth["feature"])
        columns = pd.Index(samples).get_indexer(self.truth["sample"])
        kept = np.where((rows < 0) | (columns < 0), 0, np.ravel(left[rows, columns]))
        own, reads = self.truth["own"].to_numpy(), self.truth["reads"].to_numpy()
        removed = 100 - 100 * np.maximum(kept - own, 0).sum() / max((reads - own).sum(), 1)
        cleared = 100 * (kept[own == 0] == 0).sum() / max((own == 0).sum(), 1)
        lost, dropped = 100 * np.maximum(own - kept, 0).sum() / own.sum(), 100 * (kept[own > 0] == 0).mean()
        loss = (200 - removed - cleared + 5 * (lost + dropped)) / 2
        return {"removed": removed, "lost": lost, "cleared": cleared, "dropped": dropped, "loss": loss}


def kept_reads(study: Libraries, constants: Constants) -> np.ndarray:
    return study.reads * (judge(study, constants).sources == Source.OWN)


def lost(study: Libraries, constants: Constants) -> float:
    """Return the per cent of the samples' reads removed."""
    return 100 - 100 * kept_reads(study, constants).sum() / study.depth[study.is_sample].sum()


def misleading(data: Path, names: Sequence[str], seed: int) -> Iterator[tuple[str, str, Libraries]]:
    """Yield a setting, a kind of blank, and up to 50 clean samples with blanks made of their own organisms."""
    rng = np.random.default_rng(seed)
    for name in names:
        for kind, samples, blanks in _false_blanks(_some_samples(data / name, rng, 50), rng):
            yield "alone", kind, _libraries(samples, blanks)
            amounts = 10 * np.exp(_main_axis(samples) + rng.normal(0, 0.7, len(samples)))
            yield "with concentrations that follow the habitat", kind, _libraries(samples, blanks, amounts)
            yield "beside four true blanks", kind, _libraries(*_with_true_blanks(samples, blanks, rng))


def residents(data: Path, names: Sequence[str], seed: int) -> Iterator[tuple[Libraries, np.ndarray]]:
    """Yield 40 clean samples, given reagents that are 40% one of their own common organisms; and each count's own."""
    rng = np.random.default_rng(seed)
    for name in names:
        counts = _some_samples(data / name, rng, 40)
        own = np.pad(counts, ((0, 4), (0, 15)))
        commonest = np.argsort(-(counts / counts.sum(axis=1, keepdims=True)).mean(axis=0))
        for resident, load in product(commonest[[0, 2, 5]], (0.003, 0.03)):
            kit = np.r_[0.4 * (np.arange(counts.shape[1]) == resident), 0.6 * rng.dirichlet(np.ones(15))]
            reads = np.r_[load * counts.sum(axis=1) * rng.lognormal(0, 0.8, len(counts)), np.full(4, 1000)]
            mixed = own + rng.poisson(reads[:, None] * kit * rng.gamma(4, 0.25, own.shape))
            study = _libraries(mixed[:-4], mixed[-4:])
            yield study, own[study.library, study.feature]


def filled(data: Path, names: Sequence[str], seed: int) -> Iterator[tuple[Libraries, int]]:
    """Yield 40 clean samples with four blanks that hold only the first few of them, and how many those are."""
    rng = np.random.default_rng(seed)
    for name, (n_sources, molecules, is_shallow) in product(
        names, [(1, 2000, 0), (2, 100, 0), (3, 2000, 0), (2, 300, 1)]
    ):
        counts = _some_samples(data / name, rng, 40)
        shares = counts[:n_sources] / counts[:n_sources].sum(axis=1, keepdims=True)
        if is_shallow:
            counts[:n_sources] = _sequenced(shares, max(int(np.median(counts.sum(axis=1)) / 6), 150), rng)
        amounts = rng.multinomial(molecules, shares.mean(axis=0), 4) * rng.gamma(2, size=(4, counts.shape[1]))
        yield _libraries(counts, _sequenced(amounts, 1500, rng)), n_sources


def poor_habitats(data: Path, names: Sequence[str], seed: int) -> Iterator[tuple[Libraries, np.ndarray]]:
    """Yield 40 samples whose share of reagent follows their habitat, and each count's own.

    Every library also takes in other samples in proportion to its reagent, so real organisms behave as reagents do.
    """
    rng, oral = np.random.default_rng(seed), Scored.load(data, "oral").libraries()
    kit = oral.mean_share(oral.is_blank)
    kit = kit[kit > 0]
    for name, (usual, molecules), sign in product(names, [(0.03, 300), (0.1, 60)], (1, -1)):
        counts = _some_samples(data / name, rng, 40)
        n, depths = len(counts), counts.sum(axis=1)
        ratios = usual * rng.lognormal(1.5 * sign * _main_axis(counts).clip(-1.5, 1.5), 0.6)
        reads = np.r_[ratios * depths, np.full(4, 0.2 * np.median(depths))][:, None]
        reagents = rng.multinomial(molecules, kit, n + 4) * rng.gamma(2, size=(n + 4, len(kit)))
        leaks = _sequenced((counts / depths[:, None])[rng.choice(n, (n + 4, 3))].mean(axis=1), 15, rng) / 15
        own = np.pad(counts, ((0, 4), (0, len(kit))))
        mixed = own + rng.poisson(reads * np.c_[0.15 * leaks, reagents / reagents.sum(axis=1, keepdims=True)])
        study = _libraries(mixed[:n], mixed[n:], 0.3 * (1 + 1 / ratios) * rng.lognormal(0, 0.4, n))
        yield study, own[study.library, study.feature]


def blooms(data: Path, names: Sequence[str], seed: int) -> Iterator[tuple[Libraries, np.ndarray]]:
    """Yield 30 samples in which one organism grows up to a hundredfold, and each count's own.

    The other organisms keep their numbers, so their shares fall with the concentration just as the reagents' do.
    """
    rng = np.random.default_rng(seed)
    for name in 2 * list(names):
        counts = _some_samples(data / name, rng, 30)
        n, depths = len(counts), counts.sum(axis=1)
        dna = 1 + np.exp(rng.uniform(-2, 4.6, n))
        own = np.c_[rng.binomial(counts.astype(int), 1 / dna[:, None]), rng.poisson(depths * (1 - 1 / dna))]
        reads = np.r_[0.05 * depths / dna * rng.lognormal(0, 0.25, n), np.full(4, 1000)]
        reagents = rng.poisson(np.outer(reads, rng.dirichlet(np.ones(25))) * rng.gamma(4, 0.25, (n + 4, 25)))
        mixed = np.c_[np.pad(own, ((0, 4), (0, 0))), reagents]
        study = _libraries(mixed[:n], mixed[n:], 6 * dna * rng.lognormal(0, 0.3, n))
        yield study, np.pad(own, ((0, 4), (0, 25)))[study.library, study.feature]


def own_lost(study: Libraries, own: np.ndarray, constants: Constants) -> float:
    return 100 * own[kept_reads(study, constants) == 0].sum() / own.sum()


def without_cross_talk(seed: int) -> Iterator[tuple[str, biom.Table]]:
    """Yield simulated tables of 50,000 reads a sample, whose low counts are all real and look like strays."""
    rng = np.random.default_rng(seed)
    place = np.linspace(0, 1, 40)
    for name, logs in {
        "Log shares vary with a standard deviation of 2": rng.normal(0, 2, (400, 40)),
        "Of 3": rng.normal(0, 3, (400, 40)),
        "Of 2.5, in only four samples": rng.normal(0, 2.5, (400, 4)),
        "A steep gradient": rng.normal(-0.5 * ((place - rng.random((400, 1))) / 0.15) ** 2, 1),
        "Four habitats": rng.normal(np.tile(rng.normal(0, 2.5, (400, 4)), 10), 0.8),
    }.items():
        amounts = np.exp(logs + rng.normal(0, 1.5, (400, 1)))
        counts = rng.poisson(50000 * amounts / amounts.sum(axis=0))
        yield name, biom.Table(counts, *([str(k) for k in range(size)] for size in counts.shape))


def _some_samples(folder: Path, rng: np.random.Generator, n: int) -> np.ndarray:
    whole = load_table(folder).matrix_data.T.tocsr()
    counts = whole[rng.permutation(np.flatnonzero(np.ravel(whole.sum(axis=1)) > 200))[:n]].toarray()
    return counts[:, counts.any(axis=0)]


def _sequenced(amounts: np.ndarray, reads: int, rng: np.random.Generator) -> np.ndarray:
    return rng.multinomial(reads, amounts / amounts.sum(axis=1, keepdims=True))


def _false_blanks(counts: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    shares = counts / counts.sum(axis=1, keepdims=True)
    mean, picked, others = shares.mean(axis=0), shares[:4], counts[4:]

    sequenced = partial(_sequenced, rng=rng)
    molecules = sequenced(picked, 15) * rng.gamma(2, size=picked.shape)
    yield "a sample labelled as a blank", others, counts[:1]
    yield "splashes from samples not in the table", others, sequenced(picked, 500)
    yield "splashes of 15 molecules", counts, sequenced(molecules, 2000)
    yield "the commonest organism", counts, sequenced(np.tile(mean + 9 * (mean == mean.max()), (4, 1)), 2000)
    yield "cross-talk alone", counts, sequenced(np.tile(mean, (4, 1)), 300)


def _main_axis(counts: np.ndarray) -> np.ndarray:
    roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True))
    roots -= roots.mean(axis=0)
    axis = np.linalg.eigh(roots @ roots.T)[1][:, -1]
    return axis / axis.std()


def _with_true_blanks(samples: np.ndarray, blanks: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Add blanks that caught 60 molecules of 25 reagent features, which no sample holds."""
    amounts = rng.multinomial(60, rng.dirichlet(np.full(25, 0.5)), 4) * rng.gamma(2, size=(4, 25))
    true = _sequenced(amounts, 800, rng)
    return np.pad(samples, ((0, 0), (0, 25))), scipy.sparse.block_diag([blanks, true]).toarray()


def _libraries(samples: np.ndarray, blanks: np.ndarray, amounts: np.ndarray | None = None) -> Libraries:
    is_blank = np.arange(len(samples) + len(blanks)) >= len(samples)
    concentration = np.full(len(is_blank), np.nan) if amounts is None else np.r_[amounts, np.full(len(blanks), 0.3)]
    counts = scipy.sparse.csr_matrix(np.r_[samples, blanks].T)
    return Libraries.of(counts, is_blank, np.zeros(len(is_blank), dtype=int), concentration)
