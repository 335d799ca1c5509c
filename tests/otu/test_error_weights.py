"""The error model's weighing and learning, against a plain version that takes one origin at a time."""

from collections import Counter, defaultdict
from functools import cache
from itertools import islice
from math import factorial, log2, sqrt
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.stats

from q2_dbotu.demo.simulation import simulate_study
from q2_dbotu.otu.errors import caller, constants, model, rates
from q2_dbotu.otu.errors.samples import Samples
from q2_dbotu.otu.errors.substitutions import substitution_chances
from q2_dbotu.otu.settings import Settings
from q2_dbotu.sequences.alignment import CHANGES, PER_POSITION
from q2_dbotu.sequences.packed import pack_sequences
from q2_dbotu.study.table import checked_counts, feature_ids

LENGTH = 120


def rounded(reads):
    return 2 ** (round(constants.STEPS * log2(reads)) / constants.STEPS)


def error_reads(source):
    """Return the distribution of an artefact's reads at each ratio."""
    return constants.SHAPE, constants.SHAPE / (constants.SHAPE + rounded(source) * constants.RATIOS)


@cache
def read_chances(own, source):
    return np.append(rounded(source) * (own == 1), scipy.stats.nbinom.pmf(round(rounded(own)), *error_reads(source)))


def described(origins, profiles, pool_sizes, reads, settings, known):
    """Yield what is known of each origin."""
    edits, peaks = iter(origins.edits.tolist()), np.full(len(reads), -np.inf)
    np.maximum.at(peaks, origins.feature, profiles.as_organism.max(axis=1))  # a factor that cancels
    for row, feature in enumerate(origins.feature):
        own, size, is_splice = reads[feature], int(origins.n_edits[row]), int(origins.second[row] >= 0)
        edit_bin = sum(edge <= size for edge in constants.EDIT_EDGES) - 1
        width = constants.EDIT_EDGES[edit_bin + 1] - constants.EDIT_EDGES[edit_bin]
        yield SimpleNamespace(
            feature=feature,
            own=own,
            parent=origins.parent[row],
            source=profiles.sources[row],
            is_splice=is_splice,
            edits=[
                (code // PER_POSITION % LENGTH, *divmod(code % PER_POSITION, CHANGES)) for code in islice(edits, size)
            ],
            size=max(size, 1),
            cell=(is_splice, edit_bin),
            most_reads=reads[origins.parent[row]] / settings.abund_crit,
            is_near=(size if is_splice else origins.letters[row]) < settings.gen_crit * LENGTH
            and (profiles.is_shared[row] or own < 3),
            relatives=pool_sizes[row] * (min(pool_sizes[row], 10) if is_splice else 1),
            sequence=factorial(size) / LENGTH**size / width * (origins.breakpoints[row] / LENGTH if is_splice else 1),
            following=np.exp(profiles.as_artefact[row] - peaks[feature]),
            roaming=np.exp(profiles.as_organism[row] - peaks[feature]),
            known=known.get(row),
        )


def is_eligible(origin, level):
    return origin.is_near and (sqrt(origin.own) - 0.82 * level) ** 2 < origin.most_reads


def learn_rates(origins, weights, last, reads, level):
    seen, learnt, prior = np.zeros_like(last), np.zeros_like(last), level * rates.prior_rates()
    for origin, weight in zip(origins, weights, strict=True):
        if weight:
            expected = last[origin.cell] * read_chances(origin.own, origin.source)
            seen[origin.cell] += weight * expected / expected.sum()
    errors = [reads[parent] for parent in {origin.parent for origin in origins}]
    for kind, sources in enumerate([errors, {origin.source for origin in origins if origin.is_splice}]):
        visible = sum(scipy.stats.nbinom.sf(min(reads) - 1, *error_reads(source)) for source in sources)
        exposure = np.append(sum(reads) * (min(reads) == 1), visible)
        for row, edits in enumerate(constants.EDIT_EDGES[:-1]):
            worth, doubt = 1 / max(edits, 1), (edits / 8 / (1 + seen[kind, :row][-1:].sum())) ** 10
            learnt[kind, row] = (worth + seen[kind, row]) / (worth / prior[kind, row] + exposure) / (1 + doubt)
    return learnt


def edit_chances(origins, weights):
    """Yield the chance of the kinds of each origin's edits, and the factor of their sites, by the other folds."""
    folds = [np.zeros((LENGTH, 4, CHANGES)) for _ in range(5)]
    for origin, weight in zip(origins, weights, strict=True):
        for edit in origin.edits:
            for fold in set(range(5)) - {origin.feature % 5}:
                folds[fold][edit] += weight
    usual = [counts.sum(axis=(0, 1)) + constants.CHANGES_PRIOR * constants.USUAL_CHANGES for counts in folds]
    for origin in origins:
        counts, changes = folds[origin.feature % 5], usual[origin.feature % 5] / usual[origin.feature % 5].sum()
        kinds = sites = 1
        for site, base, change in origin.edits:
            kinds *= changes[change]
            sites *= (counts[site].sum() + constants.SITE_PRIOR) / (counts.sum() / LENGTH + constants.SITE_PRIOR)
            here = counts[site, base] + constants.SITE_CHANGES_PRIOR * changes
            sites *= here[change] / here.sum() / changes[change]
        yield kinds, sites


def learn_mixture(origins, weights, last, kind):
    counts = np.full(len(last), 10 / len(last))
    for origin, weight in zip(origins, weights, strict=True):
        if weight and origin.own >= 5:
            counts += weight * last * getattr(origin, kind) / (last @ getattr(origin, kind))
    return counts / counts.sum()


def plain_weights(origins, reads, rounds, pval_crit):
    """Return each origin's chance of being an artefact's."""
    doubted = {origin.feature for origin in origins if is_eligible(origin, 1) and origin.source > 16 * origin.own}
    is_firm = np.array([origin.own >= 16 and origin.feature not in doubted for origin in origins])
    sizes, learnt = np.array([origin.size for origin in origins]), rates.prior_rates()
    following, roaming, organisms = np.full(5, 1 / 5), np.full(10, 1 / 10), defaultdict(lambda: 20)
    artefact = organism = np.zeros(len(origins))
    for turn in range(rounds + 1):
        level = ((100 + sum(artefact)) / (100 + len(reads))) ** 2 if turn else 1
        if turn:
            learnt = learn_rates(origins, artefact, learnt, reads, level)
            following = learn_mixture(origins, artefact, following, "following")
            roaming = learn_mixture(origins, organism, roaming, "roaming")
            organisms = {octave: 0.5 + size for octave, size in Counter(int(log2(own)) for own in reads).items()}
            for origin, weight in zip(origins, artefact, strict=True):
                organisms[int(log2(origin.own))] -= weight
        firm, near = organism * is_firm, 20 * np.array([constants.RELATIVES, 0.1 * constants.RELATIVES])
        telling = organism * [o.own >= 16 if o.known else each for o, each in zip(origins, is_firm, strict=True)]
        for origin, weight in zip(origins, telling, strict=True):
            near[origin.cell] += weight
        spectra = edit_chances(origins, artefact * np.minimum(3 / sizes, 1)), edit_chances(origins, firm / sizes**0.5)
        expected, totals = [], Counter()
        for origin, (kinds, sites), (organism_kinds, organism_sites) in zip(origins, *spectra, strict=True):
            as_artefact, as_organism = following @ origin.following, roaming @ origin.roaming
            as_artefact *= is_eligible(origin, level) and as_artefact > pval_crit * as_organism
            general = learnt[origin.cell] @ read_chances(origin.own, origin.source)
            general *= kinds * sites ** (min(3 / origin.size, 1) if origin.own > 1 else 1)
            as_artefact *= (
                origin.known / origin.sequence + general * 2 / (2 + origin.own) if origin.known and turn else general
            )
            octave = int(log2(origin.own))
            as_organism *= organisms[octave] / 2**octave * near[origin.cell] / (telling.sum() + 20) / origin.relatives
            as_organism *= organism_kinds * organism_sites
            expected.append(origin.sequence * np.array([as_artefact, as_organism]))
            totals[origin.feature] += expected[-1].sum()
        artefact, organism = np.transpose([each / totals[o.feature] for each, o in zip(expected, origins, strict=True)])
    return artefact


@pytest.mark.parametrize(("fewest_reads", "rounds"), [(1, 0), (1, 3), (2, 3)])
def test_the_weights_are_those_of_the_plain_version(fewest_reads, rounds, monkeypatch):
    study = simulate_study(4, 15, 500, length=LENGTH, chimera_share=0.05, seed=fewest_reads)
    counts, ids, settings = checked_counts(study.table), feature_ids(study.table), Settings()
    reads = np.asarray(counts.sum(axis=1)).ravel()
    rows = [
        row for row in np.argsort(-reads) if reads[row] >= fewest_reads and len(study.sequences[ids[row]]) == LENGTH
    ]
    samples, reads = Samples(counts[rows]), reads[rows]
    sequences, given = pack_sequences([study.sequences[ids[row]] for row in rows]), []
    monkeypatch.setattr(
        caller, "ErrorModel", lambda *arguments: given.append(arguments[:3]) or model.ErrorModel(*arguments)
    )
    monkeypatch.setattr(constants, "ROUNDS", rounds)
    found = caller.gather_evidence(samples, sequences, settings)
    listed, log_chances = substitution_chances(sequences, reads, found.origins, found.weights.artefact)
    fast = found.model.fit(found.weights, reads > 0, (listed, log_chances)).artefact
    origins = described(*given[-1], reads, settings, dict(zip(listed, np.exp(log_chances), strict=True)))
    assert fast == pytest.approx(plain_weights(list(origins), reads, rounds, 0.0005))
    assert ((fast > 0.01) & (fast < 0.99)).sum() > 3
    assert (fast[found.origins.second >= 0] > 0.5).any()
    assert len(listed) > 100 or fewest_reads > 1
