"""The studies of the OTU benchmarks: real, simulated, and real ones changed in a known way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import biom
import numpy as np
import pandas as pd

from benchmarks.common import load_table, load_tsv
from benchmarks.otu.measures import Mock, load_sequences
from q2_dbotu.demo.simulation import simulate_study
from q2_dbotu.study.table import feature_ids, sample_ids


@dataclass(frozen=True)
class Study:
    table: biom.Table
    sequences: Mapping[str, str]
    strain_of: Mapping[str, str] = field(default_factory=dict)
    mock: Mock | None = None


def load_study(folder: Path) -> Study:
    table, sequences = load_table(folder), load_sequences(folder / "seqs.fasta")
    truth = load_tsv(folder / "truth.tsv") if (folder / "truth.tsv").exists() else {}
    mock = Mock(folder, table, sequences) if (folder / "truth.fasta").exists() else None
    return Study(table, sequences, dict(truth.get("strain-id", {})), mock)


def real_studies(data: Path) -> dict[str, Study]:
    others = ("mock-hmp", "miseq-sop-raw", "moving-pictures", "cfs", "lulu")
    return {each.name: load_study(each) for each in (*sorted((data / "mocks").iterdir()), *map(data.joinpath, others))}


def raw_simulations() -> list[Study]:
    """Return studies with errors and chimeras. The model's constants were chosen on other sizes and seeds."""
    sizes = [(1, 50, 40_000), (10, 50, 10_000), (40, 100, 3000), (200, 150, 600)]
    studies = [
        simulate_study(*size, error_cv=0.7, chimera_share=0.03, is_coding=number % 2 == 1, seed=100 + number)
        for number, size in enumerate(sizes)
    ]
    return [Study(study.table, study.sequences, study.strain_of) for study in studies]


def diet_simulation(seed: int = 100) -> Study:
    """Return a hard denoised study: a coding gene, no errors, and relatives that turn up together in few samples."""
    rng, n_samples = np.random.default_rng(seed), 300
    study = simulate_study(4, 3000, 100_000, length=180, errors_per_read=0, is_coding=True, seed=seed)
    genus, genera = pd.factorize(study.taxonomy)
    is_eaten = rng.random((len(genera), n_samples)) < rng.beta(0.3, 40, (len(genera), 1)) + 0.004
    meals = (is_eaten * rng.lognormal(0, 1.5, is_eaten.shape))[genus]
    counts = rng.poisson(meals * rng.lognormal(2, 2.7, (len(genus), 1)) * rng.lognormal(0, 1.2, meals.shape))
    table = biom.Table(counts * (counts > 1), study.taxonomy.index, [f"s{number}" for number in range(n_samples)])
    return Study(table.remove_empty(), study.sequences, study.strain_of)


def long_variants(n_features: int, length: int | None) -> Study:
    """Return denoised variants, ten to a species, with indels. Without a length they run from 150 to 430, like ITS."""
    rng, n_samples = np.random.default_rng(0), 40

    def descend(ancestors: list[np.ndarray], number: int, divergence: float) -> list[np.ndarray]:
        children = []
        for ancestor in rng.integers(len(ancestors), size=number):
            child = ancestors[ancestor].copy()
            sites = rng.choice(len(child), max(1, int(divergence * len(child))), replace=False)
            child[sites] = (child[sites] + rng.integers(1, 4, len(sites))) % 4
            copies = np.ones(len(child), int)
            copies[sites[: len(sites) // 5]] = rng.choice([0, 2], len(sites) // 5)
            children.append(np.repeat(child, copies))
        return children

    genera = descend([rng.integers(4, size=length or 430)], n_features // 100, 0.12)
    genera = [genus[: None if length else rng.integers(150, 430)] for genus in genera]
    variants = descend(descend(genera, n_features // 10, 0.03), n_features, 0.003)
    sequences = {f"f{row}": np.frombuffer(b"ACGT", "S1")[each].tobytes().decode() for row, each in enumerate(variants)}
    shape = n_features, n_samples
    counts = rng.poisson(rng.lognormal(2, 2, (n_features, 1)) * (rng.random(shape) < 0.1) * rng.lognormal(0, 1, shape))
    counts[np.arange(n_features), rng.integers(n_samples, size=n_features)] += 2
    return Study(biom.Table(counts, list(sequences), [f"s{number}" for number in range(n_samples)]), sequences)


def in_two_forms(study: Study, other_form: Callable[[str], str]) -> Study:
    """Return the study with every other sample's sequences in another form, as if from another run."""
    counts = pd.DataFrame(study.table.matrix_data.toarray(), [study.sequences[id_] for id_ in feature_ids(study.table)])
    is_changed = counts.columns % 2 == 1
    both = pd.concat([counts * ~is_changed, (counts * is_changed).rename(index=other_form)]).groupby(level=0).sum()
    both = both[both.sum(axis="columns") > 0]
    return Study(biom.Table(both.to_numpy(), both.index, sample_ids(study.table)), {text: text for text in both.index})
