"""The actions that start from reads: thin wrappers of `q2_dbotu.reads`."""

from pathlib import Path

import biom
from q2_types.feature_data import DNAFASTAFormat
from q2_types.per_sample_sequences import CasavaOneEightSingleLanePerSampleDirFmt

from q2_dbotu import reads
from q2_dbotu.plugin.framework import given, show_cautions
from q2_dbotu.plugin.otu.fasta import write_sequences


def denoise(
    demultiplexed_seqs: CasavaOneEightSingleLanePerSampleDirFmt,  # the one view that keeps both directions
    primers: list | None = None,
    trim_primers: bool = True,
    forward_only: bool = False,
    n_threads: int = 1,
) -> (biom.Table, DNAFASTAFormat, reads.Denoising):  # type: ignore[syntax]
    result = reads.denoise(
        _files_by_sample(demultiplexed_seqs.path),
        primers=given(primers),
        trim_primers=trim_primers,
        forward_only=forward_only,
        n_threads=n_threads,
    )
    show_cautions(result.notes)
    record = reads.Denoising(result.stats, result.findings, result.notes)
    return result.table, write_sequences(result.sequences, result.sequences), record


def visualize_denoising(output_dir: str, denoising_stats: reads.Denoising) -> None:
    from q2_dbotu.reports.reads import write_denoising_report

    write_denoising_report(output_dir, denoising_stats)


def analyze_reads(  # type: ignore[no-untyped-def]  # QIIME 2 2022.11 refuses annotations on a pipeline
    ctx, demultiplexed_seqs, primers=None, trim_primers=True, forward_only=False, n_threads=1
):
    table, sequences, stats = ctx.get_action("dbotu", "denoise")(
        demultiplexed_seqs, primers, trim_primers, forward_only, n_threads
    )
    (visualization,) = ctx.get_action("dbotu", "visualize_denoising")(stats)
    return table, sequences, stats, visualization


def _files_by_sample(folder: Path) -> dict[str, list[Path]]:
    """Read IDs from the files' names: on 2022.11 the manifest's frame would turn 001 into 1.0."""
    files: dict[str, dict[str, Path]] = {}
    for path in sorted(folder.glob("*.fastq.gz")):
        sample, _barcode, _lane, direction, _ = path.name.rsplit("_", 4)
        if (other := files.setdefault(sample, {}).setdefault(direction, path)) != path:
            raise ValueError(
                f"Sample {sample!r} has both {other.name!r} and {path.name!r}. "
                "Join its files of each direction with cat, or give them different IDs, and import them again."
            )
    return {sample: [paths[direction] for direction in sorted(paths)] for sample, paths in sorted(files.items())}
