"""The study of the tutorial: as a table, and as the reads of a run with blanks and contaminated reagents."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from q2_dbotu.demo.sequencing import sequence_reads, typical_qualities, with_primers
from q2_dbotu.demo.simulation import Study, feature_id, simulate_study

BLANKS = ("blank1", "blank2", "blank3", "blank4")

_REAGENT_SHARES = np.array([0.4, 0.25, 0.15, 0.12, 0.08])
_REAGENT_READS, _BLANK_READS, _DIMERS = 60, 400, 150  # in a sample; and in a blank, where nothing competes
_READ_LENGTH = 150


def tutorial_study() -> Study:
    """Return 24 samples of raw reads, from 12 controls and 12 treated subjects."""
    return simulate_study(samples=24, strains=150, reads=3000, errors_per_read=0.1, seed=1)


def reagent_sequences() -> dict[str, str]:
    genes = np.random.default_rng(2).choice(list("ACGT"), (len(_REAGENT_SHARES), 200))
    return {feature_id(gene): gene for gene in map("".join, genes)}


def tutorial_taxonomy(study: Study) -> pd.Series:
    taxa = {id_: f"k__Bacteria; f__Reagents; g__Reagent{number}" for number, id_ in enumerate(reagent_sequences(), 1)}
    return pd.concat([study.taxonomy, pd.Series(taxa)]).rename_axis("Feature ID").rename("Taxon")


def tutorial_metadata(study: Study) -> pd.DataFrame:
    metadata = study.metadata.reindex([*study.metadata.index, *BLANKS])
    return metadata.assign(sample_type=np.where(metadata.index.isin(BLANKS), "blank", "stool"))


def tutorial_reads(study: Study) -> Iterator[tuple[str, list[bytes]]]:
    """Yield each sample's forward and reverse FASTQ. The table's sequences, errors and all, are the molecules read."""
    rng, size = np.random.default_rng(3), len(study.sequences)
    genes = [*study.sequences.values(), *reagent_sequences().values(), ""]
    molecules, qualities = np.array(list(map(with_primers, genes)), object), typical_qualities(rng, _READ_LENGTH)
    for sample in (*study.table.ids(), *BLANKS):
        is_blank = sample in BLANKS
        own = np.zeros(size) if is_blank else study.table.data(sample)
        reagents = (_BLANK_READS if is_blank else _REAGENT_READS) * rng.lognormal(0, 0.4) * _REAGENT_SHARES
        counts = np.concatenate([own, rng.poisson(reagents), [rng.poisson(_DIMERS * is_blank)]]).astype(int)
        sources = rng.permutation(np.repeat(np.arange(np.count_nonzero(counts)), counts[counts > 0]))
        yield sample, sequence_reads(rng, molecules[counts > 0].tolist(), sources, qualities)
