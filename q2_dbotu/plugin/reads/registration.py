"""The signatures and help of the actions that start from reads."""

from q2_types.feature_data import FeatureData, Sequence
from q2_types.feature_table import FeatureTable, Frequency
from q2_types.per_sample_sequences import (
    JoinedSequencesWithQuality,
    PairedEndSequencesWithQuality,
    SequencesWithQuality,
)
from q2_types.sample_data import SampleData
from qiime2.plugin import Bool, List, Plugin, Str, Visualization

from q2_dbotu.plugin.citations import cited
from q2_dbotu.plugin.framework import Threads
from q2_dbotu.plugin.parameters import signature
from q2_dbotu.plugin.reads import actions, examples
from q2_dbotu.plugin.reads.artifacts import DenoisingStats, register_artifacts

_READS = {
    "demultiplexed_seqs": (
        SampleData[SequencesWithQuality | JoinedSequencesWithQuality | PairedEndSequencesWithQuality],
        "Amplicon reads from Illumina, Ion Torrent, PacBio or Nanopore, with or without their primers. To make this "
        "from FASTQ files, list them in a manifest and run `qiime tools import`, with an --input-format such as "
        "PairedEndFastqManifestPhred33V2.",
    )
}
_PARAMETERS = {
    "primers": (
        List[Str],
        "The primers to cut, as IUPAC codes from 5' to 3'. By default they are found in the reads. Give them if the "
        "report doesn't name yours.",
    ),
    "trim_primers": (Bool, "Cut primers from the reads."),
    "forward_only": (Bool, "Use the forward read of each pair alone, as when the pairs don't overlap."),
    "n_threads": (Threads, "Samples to work on at once; 0 uses all the job's cores. The result is the same."),
}
_STATS = {
    "denoising_stats": (SampleData[DenoisingStats], "Where each sample's reads went, and what was found in them.")
}
_OUTPUTS = {
    "table": (FeatureTable[Frequency], "Reads of each OTU in each sample. A sample with none stays, as zeros."),
    "representative_sequences": (FeatureData[Sequence], "The sequence of each OTU, with IDs made as in q2-dada2."),
    **_STATS,
}
_REPORT = {"visualization": (Visualization, "A report of where the reads went, and what was found.")}
_METHOD = (
    "Merges pairs, and removes primers, adapters and PhiX. Then it calls OTUs, down to single-base variants, from the "
    "better reads of all samples at once, and adds the other reads to them. Nothing is truncated, and there is no "
    "platform, gene or length to name."
)


def register(plugin: Plugin) -> None:
    """Add this step's type and actions to the plugin."""
    register_artifacts(plugin)
    citations = cited("edgar2015", "preheim2013")
    plugin.methods.register_function(
        function=actions.denoise,
        name="Turn demultiplexed reads into a table of OTUs",
        description=_METHOD,
        examples={"denoise": examples.denoise, "with_primers": examples.denoise_with_primers},
        citations=citations,
        **signature(_READS, _PARAMETERS, _OUTPUTS),
    )
    plugin.visualizers.register_function(
        function=actions.visualize_denoising,
        name="Show where the reads went",
        description=(
            "Shows each sample's reads by the step that took them, the primers, lengths and qualities that were found, "
            "any sample that failed, and a methods paragraph."
        ),
        examples={"visualize_denoising": examples.visualize_denoising},
        citations=citations,
        **signature(_STATS, {}, {}),
    )
    plugin.pipelines.register_function(
        function=actions.analyze_reads,
        name="Turn reads into a table of OTUs, and report on it",
        description=f"Runs denoise and visualize-denoising: the place to start. {_METHOD}",
        examples={"analyze_reads": examples.analyze_reads},
        citations=citations,
        **signature(_READS, _PARAMETERS, _OUTPUTS | _REPORT),
    )
