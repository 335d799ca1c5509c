"""Time every action on the command line and through the Artifact API, and every public function, at its defaults.

QIIME 2's own cost is that of starting with the plugin, reading the action's inputs and saving its outputs.
"""

import argparse
import contextlib
import gzip
import io
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import biom
import numpy as np
import qiime2
from qiime2.plugins.dbotu import actions

from benchmarks.common import QIIME, cpu_seconds, print_table, run_measured
from benchmarks.patience import Patience
from q2_dbotu import contaminants, latent, otu, reads, richness
from q2_dbotu.demo.sequencing import sequence_reads, typical_qualities, with_primers
from q2_dbotu.demo.simulation import Study, simulate_study
from q2_dbotu.reports.latent import write_latent_report

SIZES = {
    "small": {"samples": 20, "strains": 200, "reads": 5_000, "errors_per_read": 1e-4},
    "usual": {"samples": 100, "strains": 2_000, "reads": 10_000, "errors_per_read": 1e-4},
    "large": {"samples": 200, "strains": 2_000, "reads": 3_000, "errors_per_read": 0.03},
    "tenfold": {"samples": 2_000, "strains": 8_000, "reads": 3_000, "errors_per_read": 0.04},
}
SAMPLES_SEQUENCED = 40  # benchmarks.reads times larger runs
MODEL = "f =~ a + b + c + d; a + b + c + d ~ group + age"
# Each action's inputs and parameters. Later ones read what earlier ones saved.
CALLS = {
    "denoise": ("demultiplexed_seqs",),
    "visualize_denoising": ("denoising_stats",),
    "analyze_reads": ("demultiplexed_seqs",),
    "call_otus": ("table", "sequences"),
    "assign_otus": ("table", "sequences"),
    "merge_otus": ("table", "sequences", "membership"),
    "visualize_otus": ("table", "membership", "taxonomy"),
    "analyze_otus": ("table", "sequences", "taxonomy"),
    "remove_contaminants": ("table",),
    "visualize_contaminants": ("cleaned_table", "removed_table", "evidence", "taxonomy"),
    "analyze_contaminants": ("table", "taxonomy"),
    "estimate_richness": ("table",),
    "visualize_richness": ("table", "metadata"),
    "check_richness": ("table",),
    "compare_richness": ("table", "metadata", "group"),
    "compare_groups": ("table", "metadata", "group", "taxonomy"),
    "visualize_latent_model": ("results",),
    "analyze_groups": ("table", "metadata", "group", "taxonomy"),
    "fit_latent_model": ("metadata", "model"),
}
TEXTS = {"group": "group", "model": MODEL}


def write_reads(study: Study, folder: Path) -> dict[str, tuple[Path, Path]]:
    """Sequence the study's first samples afresh, as pairs with primers."""
    rng, files = np.random.default_rng(0), {}
    molecules = np.array([with_primers(study.sequences[id_]) for id_ in study.table.ids("observation")], object)
    qualities = typical_qualities(rng, 150)
    folder.mkdir()
    for sample in study.table.ids()[:SAMPLES_SEQUENCED]:
        counts = study.table.data(sample).astype(int)
        sources = np.repeat(np.arange(np.count_nonzero(counts)), counts[counts > 0])
        mates = sequence_reads(rng, molecules[counts > 0].tolist(), sources, qualities)
        files[sample] = tuple(folder / f"{sample}_0_L001_R{number}_001.fastq.gz" for number in (1, 2))
        for path, fastq in zip(files[sample], mates, strict=True):
            path.write_bytes(gzip.compress(fastq, 1))
    return files


def save_inputs(study: Study, folder: Path) -> None:
    rng = np.random.default_rng(0)
    markers = rng.normal(size=(len(study.metadata), 1)) + rng.normal(size=(len(study.metadata), 4))
    study.metadata[list("abcd")] = markers
    qiime2.Metadata(study.metadata).save(str(folder / "metadata.tsv"))
    fasta = folder / "sequences.fasta"
    fasta.write_text("".join(f">{name}\n{bases}\n" for name, bases in study.sequences.items()))
    for name, kind, view in [
        ("table", "FeatureTable[Frequency]", study.table),
        ("sequences", "FeatureData[Sequence]", str(fasta)),
        ("taxonomy", "FeatureData[Taxonomy]", study.taxonomy),
    ]:
        qiime2.Artifact.import_data(kind, view).save(str(folder / name))
    kind, layout = "SampleData[PairedEndSequencesWithQuality]", "CasavaOneEightSingleLanePerSampleDirFmt"
    qiime2.Artifact.import_data(kind, str(folder / "fastq"), layout).save(str(folder / "demultiplexed_seqs"))


def load(name: str, folder: Path) -> object:
    if name == "metadata":
        return qiime2.Metadata.load(str(folder / "metadata.tsv"))
    return TEXTS.get(name) or qiime2.Artifact.load(str(folder / f"{name}.qza"))


def options(name: str, folder: Path) -> list[object]:
    if name == "metadata":
        return ["--m-metadata-file", folder / "metadata.tsv"]
    return [f"--p-{name}", TEXTS[name]] if name in TEXTS else [f"--i-{name.replace('_', '-')}", folder / f"{name}.qza"]


def time_action(action: str, folder: Path, start_seconds: float) -> dict[str, object]:
    flags = [word for name in CALLS[action] for word in options(name, folder)]
    command = run_measured([QIIME, "dbotu", action.replace("_", "-"), *flags, "--output-dir", folder / action])
    inputs: dict[str, object] = {}
    outputs: list[qiime2.sdk.Results] = []

    def read() -> None:
        inputs.update({name: load(name, folder) for name in CALLS[action]})
        if "table" in inputs:
            inputs["table"].view(biom.Table)

    def write() -> None:
        for name, result in zip(outputs[0]._fields, outputs[0], strict=True):
            # Every action gets the simulated table, and not the one that `denoise` made.
            result.save(str(folder / ("denoised" if name == "table" else name)))

    reading = cpu_seconds(read, 1)
    with (patience := Patience()).watching():
        in_python = cpu_seconds(lambda: outputs.append(getattr(actions, action)(**inputs)), 1)
    own_cost = start_seconds + reading + cpu_seconds(write, 1)
    return {
        "Action": f"`{action.replace('_', '-')}`",
        "Command, s": f"{command.cpu_seconds:.1f}",
        "× QIIME 2's cost": f"{command.cpu_seconds / own_cost:.1f}",
        "MB": f"{command.peak_megabytes:,.0f}",
        "Artifact API, s": f"{in_python:.2f}",
        "No progress shown, s": f"{patience.longest_silence:.1f}",
        "Ctrl-C waits, s": f"{patience.longest_deafness:.1f}",
    }


def functions(study: Study, files: dict[str, tuple[Path, Path]], folder: Path) -> dict[str, Callable[[], object]]:
    table, metadata = study.table, study.metadata
    reads.denoise(dict([next(iter(files.items()))]))  # compiles
    membership = otu.assign_otus(table, study.sequences)
    results = latent.compare_groups(table, metadata, "group", n_resamples=0)
    return {
        "denoise": lambda: reads.denoise(files),
        "assign_otus": lambda: otu.assign_otus(table, study.sequences),
        "merge_table": lambda: otu.merge_table(table, membership),
        "list_members": lambda: otu.list_members(table, membership),
        "list_representatives": lambda: otu.list_representatives(table, study.sequences, membership),
        "remove_contaminants": lambda: contaminants.remove_contaminants(table),
        "estimate_richness": lambda: richness.estimate_richness(table),
        "fit_richness": lambda: richness.fit_richness(table),
        "check_richness": lambda: richness.check_richness(richness.fit_richness(table)),
        "pooled_richness": lambda: richness.pooled_richness(table, metadata, "group"),
        "compare_richness": lambda: richness.compare_richness(table, metadata, "group"),
        "compare_groups": lambda: latent.compare_groups(table, metadata, "group"),
        "fit_latent_model": lambda: latent.fit_latent_model(metadata, MODEL),
        "write_latent_report": lambda: write_latent_report(folder / "report", results),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    start = [sys.executable, "-c", "import q2cli.commands, qiime2.sdk; qiime2.sdk.PluginManager()"]
    start_seconds = min(run_measured(start).cpu_seconds for _ in range(3))
    for size in arguments.sizes:
        study = simulate_study(**SIZES[size], seed=2027)
        title = f"{size}: {study.table.shape[0]:,} features × {study.table.shape[1]:,} samples"
        with tempfile.TemporaryDirectory() as name, contextlib.redirect_stdout(io.StringIO()):
            files = write_reads(study, Path(name) / "fastq")
            save_inputs(study, Path(name))
            calls = functions(study, files, Path(name))  # this compiles the caller, too
            rows = [time_action(action, Path(name), start_seconds) for action in CALLS]
            seconds = {function: f"{cpu_seconds(call, 1):.2f}" for function, call in calls.items()}
        print_table(f"{title}; QIIME 2 starts in {start_seconds:.1f} s", rows)
        print_table(title, [seconds])


if __name__ == "__main__":
    main()
