"""Time every action on the command line and through the Artifact API, and every public function.

QIIME 2's own cost is that of starting with the plugin, reading the action's inputs and saving its outputs.
"""

import argparse
import contextlib
import gzip
import io
import sys
import tempfile
import warnings
from collections import deque
from collections.abc import Callable
from pathlib import Path

import biom
import numpy as np
import pandas as pd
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
_REAGENTS = 30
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
# Options that take another way through the code. `name=other` gives a parameter the value that is kept under `other`.
OPTIONS = {
    ("denoise", "`forward_only`"): ("demultiplexed_seqs", "forward_only"),
    ("analyze_contaminants", "blanks, concentrations and runs"): (
        *("table=with_blanks", "metadata", "blank_column", "blank_values", "concentration", "run"),
    ),
    ("estimate_richness", "`phylogeny`"): ("table", "phylogeny"),
    ("visualize_richness", "`phylogeny`"): ("table", "metadata", "phylogeny"),
    ("compare_richness", "`phylogeny` and `ratios`"): ("table", "metadata", "group", "phylogeny", "ratios"),
    ("compare_richness", "`any` of four groups"): ("table", "metadata", "group=diet", "comparisons"),
    ("analyze_groups", "`any` of four groups"): ("table", "metadata", "group=diet", "comparisons"),
    ("analyze_groups", "`load`"): ("table", "metadata", "group", "load"),
    ("analyze_groups", "`spike_ins`"): ("table", "metadata", "group", "spike_ins"),
    ("analyze_groups", "proportions"): ("table=proportions", "metadata", "group"),
    ("analyze_groups", "`level` and `where`"): ("table", "metadata", "group", "taxonomy", "level", "where"),
    ("fit_latent_model", "`log(y)`"): ("metadata", "model=logs"),
}
VALUES = {
    "group": "group",
    "model": MODEL,
    "logs": "log(load) + log(dna) ~ group + age",
    "diet": "diet",
    "comparisons": "any",
    "forward_only": True,
    "ratios": True,
    "blank_column": "sample_type",
    "blank_values": ["blank"],
    "concentration": "dna",
    "run": "run",
    "load": "load",
    "level": "genus",
    "where": "age>25",
}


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


def with_blanks(study: Study, rng: np.random.Generator) -> tuple[biom.Table, pd.DataFrame]:
    """Add a blank for every tenth sample, and reagents whose share falls with the DNA. Also describe all samples."""
    ids = [*study.table.ids(), *(f"blank{number}" for number in range(len(study.metadata) // 10))]
    size, is_blank = len(ids), np.arange(len(ids)) >= len(study.metadata)
    metadata = study.metadata.reindex(pd.Index(ids, name="sample-id")).assign(
        sample_type=np.where(is_blank, "blank", "stool"),
        dna=rng.lognormal(np.where(is_blank, -3, 1), 1),
        load=rng.lognormal(20, 0.5, size),
        run=np.arange(size) // 2 % (size // 100 + 1),
        diet=rng.choice(list("abcd"), size),
    )
    metadata[list("abcd")] = rng.normal(size=(size, 1)) + rng.normal(size=(size, 4))
    reagents = rng.poisson(np.outer(rng.dirichlet(np.ones(_REAGENTS)), 100 / (0.05 + metadata["dna"])))
    added = biom.Table(reagents, [f"reagent{number}" for number in range(_REAGENTS)], ids)
    return study.table.merge(added), metadata


def random_tree(tips: list[str], rng: np.random.Generator) -> str:
    clades = deque(f"{tip}:{rng.exponential(0.02):.5f}" for tip in rng.permutation(tips))
    while len(clades) > 1:
        clades.append(f"({clades.popleft()},{clades.popleft()}):{rng.exponential(0.02):.5f}")
    return clades[0] + ";"


def save_inputs(study: Study, folder: Path) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    contaminated, metadata = with_blanks(study, rng)
    qiime2.Metadata(metadata).save(str(folder / "metadata.tsv"))
    fasta, newick = folder / "sequences.fasta", folder / "tree.nwk"
    fasta.write_text("".join(f">{name}\n{bases}\n" for name, bases in study.sequences.items()))
    newick.write_text(random_tree(list(study.sequences), rng))
    for name, kind, view in [
        ("table", "FeatureTable[Frequency]", study.table),
        ("with_blanks", "FeatureTable[Frequency]", contaminated),
        ("proportions", "FeatureTable[RelativeFrequency]", study.table.norm(inplace=False)),
        ("sequences", "FeatureData[Sequence]", str(fasta)),
        ("taxonomy", "FeatureData[Taxonomy]", study.taxonomy),
        ("phylogeny", "Phylogeny[Rooted]", str(newick)),
    ]:
        qiime2.Artifact.import_data(kind, view).save(str(folder / name))
    kind, layout = "SampleData[PairedEndSequencesWithQuality]", "CasavaOneEightSingleLanePerSampleDirFmt"
    qiime2.Artifact.import_data(kind, str(folder / "fastq"), layout).save(str(folder / "demultiplexed_seqs"))
    return metadata


def load(source: str, values: dict[str, object], folder: Path) -> object:
    if source == "metadata":
        return qiime2.Metadata.load(str(folder / "metadata.tsv"))
    return values.get(source) or qiime2.Artifact.load(str(folder / f"{source}.qza"))


def flags_of(name: str, source: str, values: dict[str, object], folder: Path) -> list[object]:
    name, value = name.replace("_", "-"), values.get(source)
    if name == "metadata":
        return ["--m-metadata-file", folder / "metadata.tsv"]
    if value is None:
        return [f"--i-{name}", folder / f"{source}.qza"]
    return [f"--p-{name}", *([] if value is True else value if isinstance(value, list) else [value])]


def time_action(
    action: str, option: str, values: dict[str, object], folder: Path, start_seconds: float
) -> dict[str, object]:
    given = OPTIONS[action, option] if option else CALLS[action]
    sources = {each.split("=")[0]: each.split("=")[-1] for each in given}
    flags = [word for name, source in sources.items() for word in flags_of(name, source, values, folder)]
    command = run_measured(
        [QIIME, "dbotu", action.replace("_", "-"), *flags, "--output-dir", Path(tempfile.mkdtemp(dir=folder)) / action]
    )
    inputs: dict[str, object] = {}
    outputs: list[qiime2.sdk.Results] = []

    def read() -> None:
        inputs.update({name: load(source, values, folder) for name, source in sources.items()})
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
        "Action": f"`{action.replace('_', '-')}`" + (option and f" with {option}"),
        "Command, s": f"{command.cpu_seconds:.1f}",
        "× QIIME 2's cost": f"{command.cpu_seconds / own_cost:.1f}",
        "MB": f"{command.peak_megabytes:,.0f}",
        "Artifact API, s": f"{in_python:.2f}",
        "No progress shown, s": f"{patience.longest_silence:.1f}",
        "Ctrl-C waits, s": f"{patience.longest_deafness:.1f}",
    }


def functions(
    study: Study, metadata: pd.DataFrame, files: dict[str, tuple[Path, Path]], folder: Path
) -> dict[str, Callable[[], object]]:
    table = study.table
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
            metadata = save_inputs(study, Path(name)).loc[study.metadata.index]
            calls = functions(study, metadata, files, Path(name))  # this compiles the caller, too
            commonest = study.table.ids("observation")[study.table.matrix_data.getnnz(axis=1).argsort()[-3:]]
            values = VALUES | {"spike_ins": commonest.tolist()}
            timed = [*((action, "") for action in CALLS), *OPTIONS]
            rows = [time_action(action, option, values, Path(name), start_seconds) for action, option in timed]
            seconds = {function: f"{cpu_seconds(call, 1):.2f}" for function, call in calls.items()}
        print_table(f"{title}; QIIME 2 starts in {start_seconds:.1f} s", rows)
        print_table(title, [seconds])


if __name__ == "__main__":
    main()
