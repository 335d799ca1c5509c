"""The OTU actions: thin wrappers of `q2_dbotu.otu`."""

import sys

import biom
import pandas as pd
from q2_types.feature_data import DNAFASTAFormat
from q2_types.feature_table import BIOMV210Format

from q2_dbotu import otu
from q2_dbotu.common.facts import Caution, worded
from q2_dbotu.otu.facts import facts_of
from q2_dbotu.otu.membership import Otus
from q2_dbotu.otu.settings import Settings
from q2_dbotu.plugin.framework import show_cautions
from q2_dbotu.plugin.otu.fasta import read_sequences, write_sequences
from q2_dbotu.plugin.otu.tables import read_table
from q2_dbotu.sequences.packed import require_sequences
from q2_dbotu.study.table import feature_ids


def call_otus(
    table: BIOMV210Format,
    sequences: DNAFASTAFormat,
    gen_crit: float = Settings.gen_crit,
    abund_crit: float = Settings.abund_crit,
    pval_crit: float = Settings.pval_crit,
    test: str = Settings.test,
    jsd_crit: float = Settings.jsd_crit,
    random_seed: int = Settings.random_seed,
    n_threads: int = Settings.n_threads,
    chimeras: str = Settings.chimeras,
) -> (biom.Table, DNAFASTAFormat):  # type: ignore[syntax]
    settings = Settings(gen_crit, abund_crit, pval_crit, test, jsd_crit, random_seed, n_threads, chimeras)
    counts = read_table(table)
    by_id = read_sequences(sequences, counts)
    otus = Otus(counts, _assign(counts, by_id, settings))
    sys.stdout.writelines("\t".join([id_, *members]) + "\n" for id_, members in otus.members().items())
    return otus.table(), write_sequences(otus.sequences(by_id), otus.ids)


def assign_otus(
    table: BIOMV210Format,
    sequences: DNAFASTAFormat,
    gen_crit: float = Settings.gen_crit,
    abund_crit: float = Settings.abund_crit,
    pval_crit: float = Settings.pval_crit,
    test: str = Settings.test,
    jsd_crit: float = Settings.jsd_crit,
    random_seed: int = Settings.random_seed,
    n_threads: int = Settings.n_threads,
    chimeras: str = Settings.chimeras,
) -> pd.DataFrame:
    settings = Settings(gen_crit, abund_crit, pval_crit, test, jsd_crit, random_seed, n_threads, chimeras)
    counts = read_table(table)
    return _assign(counts, read_sequences(sequences, counts), settings)


def merge_otus(
    table: BIOMV210Format, sequences: DNAFASTAFormat, membership: pd.DataFrame
) -> (biom.Table, DNAFASTAFormat):  # type: ignore[syntax]
    counts = read_table(table)
    otus, by_id = Otus(counts, membership), read_sequences(sequences, counts)
    require_sequences(feature_ids(counts), by_id)
    return otus.table(), write_sequences(otus.sequences(by_id), otus.ids)


def visualize_otus(
    output_dir: str, table: BIOMV210Format, membership: pd.DataFrame, taxonomy: pd.Series = None
) -> None:
    from q2_dbotu.reports.otu import write_otu_report

    write_otu_report(output_dir, read_table(table), membership, taxonomy)


def analyze_otus(  # type: ignore[no-untyped-def]  # QIIME 2 2022.11 refuses annotations on a pipeline
    ctx,
    table,
    sequences,
    taxonomy=None,
    gen_crit=Settings.gen_crit,
    abund_crit=Settings.abund_crit,
    pval_crit=Settings.pval_crit,
    test=Settings.test,
    jsd_crit=Settings.jsd_crit,
    random_seed=Settings.random_seed,
    n_threads=Settings.n_threads,
    chimeras=Settings.chimeras,
):
    settings = Settings(gen_crit, abund_crit, pval_crit, test, jsd_crit, random_seed, n_threads, chimeras)
    (membership,) = ctx.get_action("dbotu", "assign_otus")(table, sequences, **vars(settings))
    merged, representatives = ctx.get_action("dbotu", "merge_otus")(table, sequences, membership)
    (visualization,) = ctx.get_action("dbotu", "visualize_otus")(table, membership, taxonomy)
    return merged, representatives, membership, visualization


def _assign(table: biom.Table, sequences: dict[str, str], settings: Settings) -> pd.DataFrame:
    membership = otu.assign_otus(table, sequences, **vars(settings))
    show_cautions(worded(facts_of(membership), Caution))
    return membership
