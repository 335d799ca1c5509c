"""Simulated amplicon studies whose true strains are known, for the demo, the tests and the benchmarks."""

import hashlib
from dataclasses import dataclass
from functools import partial

import biom
import numpy as np
import pandas as pd
import scipy.sparse

_BASES = "ACGT"
_GENUS_DIVERGENCE, _SPECIES_DIVERGENCE = 0.12, 0.03
_STRAINS_PER_GENUS = 5
_SISTER_SHARE = 0.25
_MAX_ERRORS = 4  # in one read
_KINDS = 5  # of error: three substitutions, a deletion, an insertion
_CODON_WEIGHTS = (0.15, 0.03, 0.82)  # of a codon's positions, among the substitutions in a protein-coding gene
_CODING_KINDS = (0.15, 0.7, 0.15)  # the second is a transition
_RESPONDERS, _FOLD_CHANGE = 3, 12.0


@dataclass(frozen=True)
class Study:
    table: biom.Table  # dereplicated reads, errors included
    sequences: dict[str, str]
    strain_of: dict[str, str]  # each feature's strain, named after the feature of its correct reads
    taxonomy: pd.Series  # made-up names
    metadata: pd.DataFrame  # `group` is control or treated; `age` has no effect
    responders: list[str]  # the strains that are raised in the treated samples
    chimeras: frozenset[str]  # the features that most reads spell by joining two strains; `strain_of` has the first


def simulate_study(
    samples: int = 20,
    strains: int = 30,
    reads: int = 2000,
    *,
    length: int = 200,
    errors_per_read: float = 0.2,
    error_cv: float = 0.5,
    indel_share: float = 0.05,
    chimera_share: float = 0.0,
    is_coding: bool = False,
    seed: int = 0,
) -> Study:
    """Simulate `samples` samples of about `reads` reads each.

    Strains fall into genera, and a quarter are rarer sisters, one to three substitutions from another strain. Each
    has a profile of its own. Every possible error has its own rate, which varies between samples with the coefficient
    of variation `error_cv`. A share of the reads, `chimera_share`, switches at a random place to the strain of another
    read of its sample. If the gene `is_coding`, strains differ mostly by transitions at third codon positions.
    """
    rng = np.random.default_rng(seed)
    templates, genera, means = _evolve(rng, strains, length, is_coding)
    occupancy = rng.uniform(0.1, 1, strains)
    responders = np.argsort(-means, kind="stable")[strains // 5 :][:_RESPONDERS]
    occupancy[responders] = occupancy[0] = 1
    is_treated = np.arange(samples) % 2 == 1
    abundances = means * rng.lognormal(0, 1, (samples, strains)) * (rng.random((samples, strains)) < occupancy)
    abundances[np.ix_(is_treated, responders)] *= _FOLD_CHANGE
    depths = np.maximum(1, rng.lognormal(np.log(reads), 0.3, samples).astype(int))
    copies = rng.multinomial(depths, abundances / abundances.sum(axis=1, keepdims=True))

    kind_shares = np.repeat([(1 - indel_share) / 3, indel_share / 2], [3, 2])
    error_rates = (rng.lognormal(0, 1.2, (length, _KINDS)) * kind_shares).ravel()
    error_rates *= errors_per_read / error_rates.sum()
    read_list = np.concatenate([_sequence_sample(rng, row, error_rates, error_cv) for row in copies])
    firsts = np.arange(strains)
    if chimera_share:
        templates, firsts = _splice(rng, templates, read_list[:, 0], depths, chimera_share)
    variants, variant_of_read, variant_reads = np.unique(read_list, axis=0, return_inverse=True, return_counts=True)

    # Different errors, even of different strains, can spell the same sequence.
    spelled = np.array([_miscopy(templates[strain], errors) for strain, *errors in variants.tolist()], dtype=object)
    row_of_variant, sequences = pd.factorize(spelled)
    ids = [feature_id(sequence) for sequence in sequences]
    cells = row_of_variant[variant_of_read.ravel()], np.repeat(np.arange(samples), depths)
    matrix = scipy.sparse.csr_matrix((np.ones(len(read_list)), cells), shape=(len(ids), samples))
    strain_of_row = {row_of_variant[variant]: variants[variant, 0] for variant in np.argsort(variant_reads)}
    origins = firsts[[strain_of_row[row] for row in range(len(ids))]]

    sample_ids = [f"S{number + 1:03d}" for number in range(samples)]
    return Study(
        table=biom.Table(matrix, ids, sample_ids),
        sequences=dict(zip(ids, sequences, strict=True)),
        strain_of={id_: feature_id(templates[strain]) for id_, strain in zip(ids, origins, strict=True)},
        taxonomy=pd.Series(
            [f"k__Bacteria; f__Family{genera[strain] // 3 + 1}; g__Genus{genera[strain] + 1}" for strain in origins],
            index=pd.Index(ids, name="Feature ID"),
            name="Taxon",
        ),
        metadata=pd.DataFrame(
            {"group": np.where(is_treated, "treated", "control"), "age": rng.integers(20, 70, samples).astype(float)},
            index=pd.Index(sample_ids, name="sample-id"),
        ),
        responders=[feature_id(templates[strain]) for strain in responders],
        chimeras=frozenset(ids[row] for row, template in strain_of_row.items() if template >= strains),
    )


def _evolve(
    rng: np.random.Generator, strains: int, length: int, is_coding: bool
) -> tuple[list[str], list[int], np.ndarray]:
    """Return the strains' sequences, genera and mean abundances."""
    root = "".join(rng.choice(list(_BASES), length))
    mutate = partial(_mutate, rng, is_coding)
    founders = [mutate(root, _GENUS_DIVERGENCE * length) for _ in range(strains // _STRAINS_PER_GENUS + 1)]
    templates: list[str] = []
    genera: list[int] = []
    means: list[float] = []
    while len(templates) < strains:
        if templates and rng.random() < _SISTER_SHARE:
            parent = rng.integers(len(templates))
            template, genus = mutate(templates[parent], rng.integers(1, 4)), genera[parent]
            mean = means[parent] * 10 ** rng.uniform(-2, -0.3)
        else:
            genus = int(rng.integers(len(founders)))
            template, mean = mutate(founders[genus], _SPECIES_DIVERGENCE * length), rng.lognormal(0, 1.8)
        if template not in templates:
            templates.append(template)
            genera.append(genus)
            means.append(mean)
    return templates, genera, np.array(means)


def _mutate(rng: np.random.Generator, is_coding: bool, sequence: str, substitutions: float) -> str:
    size, weights = min(len(sequence), max(1, round(substitutions))), np.resize(_CODON_WEIGHTS, len(sequence))
    sites = rng.choice(len(sequence), size, replace=False, p=weights / weights.sum() if is_coding else None)
    kinds = rng.choice(3, size, p=_CODING_KINDS if is_coding else None)
    return _miscopy(sequence, sorted((sites * _KINDS + kinds).tolist()))


def _splice(
    rng: np.random.Generator, templates: list[str], sources: np.ndarray, depths: np.ndarray, share: float
) -> tuple[list[str], np.ndarray]:
    """Turn some reads' `sources`, in place, into chimeras. Return all templates, and the strain that starts each."""
    reads = np.flatnonzero(rng.random(len(sources)) < share)
    ends = np.cumsum(depths)
    samples = np.searchsorted(ends, reads, side="right")
    partners = sources[rng.integers((ends - depths)[samples], ends[samples])]
    numbers, firsts = {template: number for number, template in enumerate(templates)}, list(range(len(templates)))
    for read, partner, cut in zip(reads, partners, rng.integers(len(templates[0]), size=len(reads)), strict=True):
        chimera = templates[sources[read]][:cut] + templates[partner][cut:]
        if chimera not in numbers:
            numbers[chimera] = len(numbers)
            firsts.append(sources[read])
        sources[read] = numbers[chimera]
    return list(numbers), np.array(firsts)


def _sequence_sample(rng: np.random.Generator, copies: np.ndarray, rates: np.ndarray, error_cv: float) -> np.ndarray:
    """Return a row per read: its strain, then its errors in ascending order, with -1 for none."""
    if error_cv:
        rates = rates * rng.gamma(error_cv**-2, error_cv**2, len(rates))
    strains = np.repeat(np.arange(len(copies)), copies)
    errors = np.full((len(strains), _MAX_ERRORS), -1)
    is_error = np.arange(_MAX_ERRORS) < rng.poisson(rates.sum(), (len(strains), 1))
    errors[is_error] = np.searchsorted(np.cumsum(rates), rng.uniform(0, rates.sum(), is_error.sum()))
    return np.column_stack([strains, np.sort(errors)])


def _miscopy(sequence: str, errors: list[int]) -> str:
    letters = list(sequence)
    for site, kind in (divmod(error, _KINDS) for error in errors if error >= 0):
        base = sequence[site]
        letters[site] = _BASES[(_BASES.index(base) + kind + 1) % 4] if kind < 3 else ("", base * 2)[kind - 3]
    return "".join(letters)


def feature_id(sequence: str) -> str:
    return hashlib.md5(sequence.encode(), usedforsecurity=False).hexdigest()
