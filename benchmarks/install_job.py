"""What benchmarks.installs runs in each fresh environment: every action's usage examples, then a simulated study.

It leaves the study's OTU report in the folder `report`.
"""

import sys
from pathlib import Path

import biom
import qiime2
from qiime2.sdk import PluginManager
from qiime2.sdk.usage import ExecutionUsage

import q2_dbotu
from q2_dbotu.demo.simulation import simulate_study


def main() -> None:
    if not Path(q2_dbotu.__file__).is_relative_to(sys.prefix):
        sys.exit(f"The plugin came from {q2_dbotu.__file__}, not from the fresh environment.")
    actions = PluginManager().plugins["dbotu"].actions
    for action in actions.values():
        for example in action.examples.values():
            example(ExecutionUsage())

    study = simulate_study(samples=10, strains=20, reads=500)
    fasta = Path("sequences.fasta")
    fasta.write_text("".join(f">{name}\n{bases}\n" for name, bases in study.sequences.items()))
    results = actions["analyze_otus"](
        table=qiime2.Artifact.import_data("FeatureTable[Frequency]", study.table),
        sequences=qiime2.Artifact.import_data("FeatureData[Sequence]", str(fasta)),
    )
    otus = results.dbotu_table.view(biom.Table)
    if otus.sum() != study.table.sum() or otus.shape[0] >= study.table.shape[0]:
        sys.exit("OTU calling lost reads, or merged nothing.")
    results.visualization.export_data("report")
    print(f"{len(actions)} actions; {study.table.shape[0]} features to {otus.shape[0]} OTUs")


if __name__ == "__main__":
    main()
