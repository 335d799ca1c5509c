"""Usage examples of the actions that start from reads."""

import gzip

import numpy as np
import qiime2
from q2_types.per_sample_sequences import CasavaOneEightSingleLanePerSampleDirFmt
from qiime2.sdk.usage import Usage

from q2_dbotu import reads
from q2_dbotu.demo.sequencing import V4_PRIMERS, sequence_reads, typical_qualities, with_primers
from q2_dbotu.plugin.usage import run_action

_OUTPUTS = ["table", "representative_sequences", "denoising_stats"]


def denoise(use: Usage) -> None:
    _, _, stats = run_action(use, "denoise", _OUTPUTS, demultiplexed_seqs=use.init_artifact("reads", _reads))
    stats.assert_has_line_matching(path="stats.tsv", expression="S1\t200\t")


def denoise_with_primers(use: Usage) -> None:
    inputs = {"demultiplexed_seqs": use.init_artifact("reads", _reads), "primers": list(V4_PRIMERS)}
    _, sequences, _ = run_action(use, "denoise", _OUTPUTS, **inputs)
    sequences.assert_has_line_matching(path="dna-sequences.fasta", expression="^[ACGT]{200}$")


def visualize_denoising(use: Usage) -> None:
    stats = use.init_artifact("denoising_stats", _stats)
    (report,) = run_action(use, "visualize_denoising", ["visualization"], denoising_stats=stats)
    report.assert_output_type("Visualization")


def analyze_reads(use: Usage) -> None:
    outputs = [*_OUTPUTS, "visualization"]
    table, *_ = run_action(use, "analyze_reads", outputs, demultiplexed_seqs=use.init_artifact("reads", _reads))
    table.assert_output_type("FeatureTable[Frequency]")


def _files() -> CasavaOneEightSingleLanePerSampleDirFmt:
    rng, folder = np.random.default_rng(0), CasavaOneEightSingleLanePerSampleDirFmt()
    molecules = [with_primers("".join(rng.choice(list("ACGT"), 200))) for _ in range(3)]
    for sample in ("S1", "S2"):
        mates = sequence_reads(rng, molecules, rng.integers(3, size=200), typical_qualities(rng, 150))
        for number, fastq in enumerate(mates, 1):
            (folder.path / f"{sample}_0_L001_R{number}_001.fastq.gz").write_bytes(gzip.compress(fastq, 1))
    return folder


def _reads() -> qiime2.Artifact:
    return qiime2.Artifact.import_data("SampleData[PairedEndSequencesWithQuality]", _files())


def _stats() -> qiime2.Artifact:
    folder = _files()
    result = reads.denoise({sample: sorted(folder.path.glob(f"{sample}_*")) for sample in ("S1", "S2")})
    record = reads.Denoising(result.stats, result.findings, result.notes)
    return qiime2.Artifact.import_data("SampleData[DbOTUDenoisingStats]", record)
