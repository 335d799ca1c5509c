"""Registration of the actions that remove contaminants, with their help."""

from q2_types.feature_data import FeatureData, Taxonomy
from q2_types.feature_table import FeatureTable, Frequency
from qiime2.plugin import List, Metadata, Plugin, Str, Visualization

from q2_dbotu.plugin.citations import cited
from q2_dbotu.plugin.contaminants import actions, examples
from q2_dbotu.plugin.contaminants.artifacts import ContaminantEvidence, register_artifacts

_METHOD = (
    "Removes the counts that came from reagents or from other samples. Each count is judged on its own, so an organism "
    "can be real in one sample and a stray in another. With the table alone it removes cross-talk; with blanks, "
    "reagents too. Where the blanks can't be told from the samples, the reads are kept."
)
_TABLE_HELP = "Read counts of the samples and their blanks. Don't rarefy or filter them first."
_TAXONOMY_HELP = "Names for the features in the report. It plays no part in what is removed."
_PARAMETERS = {"metadata": Metadata, "blank_column": Str, "blank_values": List[Str], "concentration": Str, "run": Str}
_PARAMETER_HELP = {
    "metadata": "Sample metadata, with the columns named by the other parameters.",
    "blank_column": "The metadata column that tells blanks (negative controls) from samples.",
    "blank_values": "The values of that column that mean a blank, of any kind. Mock communities are not blanks.",
    "concentration": (
        "The metadata column of DNA concentrations, measured before the libraries were evened out. It helps to tell "
        "reagents from real organisms in the blanks. Not Ct values or logarithms. Cells may be empty."
    ),
    "run": (
        "The metadata column of sequencing runs. Each run gets its own rate of cross-talk. One with three blanks or "
        "more is judged by its own alone."
    ),
}
_OUTPUTS = {
    "cleaned_table": FeatureTable[Frequency],
    "removed_table": FeatureTable[Frequency],
    "evidence": ContaminantEvidence,
}
_OUTPUT_HELP = {
    "cleaned_table": "The samples' own counts, without the blanks.",
    "removed_table": "The counts that were removed, and the blanks. With the cleaned table, it adds up to the input.",
    "evidence": "What was removed from each feature and sample, and why. Usable as sample metadata.",
}


def register(plugin: Plugin) -> None:
    register_artifacts(plugin)
    citations = cited("davis2018", "edgar2018")
    plugin.methods.register_function(
        function=actions.remove_contaminants,
        name="Remove reagent contaminants and cross-talk",
        description=f"{_METHOD} See the results with visualize-contaminants.",
        inputs={"table": FeatureTable[Frequency]},
        input_descriptions={"table": _TABLE_HELP},
        parameters=_PARAMETERS,
        parameter_descriptions=_PARAMETER_HELP,
        outputs=list(_OUTPUTS.items()),
        output_descriptions=_OUTPUT_HELP,
        citations=citations,
        examples={"remove_cross_talk": examples.remove_cross_talk},
    )
    plugin.visualizers.register_function(
        function=actions.visualize_contaminants,
        name="Report what was removed as contamination",
        description="Shows what each blank looks like, each sample's reads by source, and each feature's evidence.",
        inputs={**_OUTPUTS, "taxonomy": FeatureData[Taxonomy]},
        input_descriptions=dict.fromkeys(_OUTPUTS, "From remove-contaminants, unchanged.")
        | {"taxonomy": _TAXONOMY_HELP},
        parameters={},
        citations=citations,
        examples={"visualize_cleaning": examples.visualize_cleaning},
    )
    plugin.pipelines.register_function(
        function=actions.analyze_contaminants,
        name="Remove contaminants and cross-talk, and report them",
        description=f"Runs remove-contaminants and makes its report: the place to start. {_METHOD}",
        inputs={"table": FeatureTable[Frequency], "taxonomy": FeatureData[Taxonomy]},
        input_descriptions={"table": _TABLE_HELP, "taxonomy": _TAXONOMY_HELP},
        parameters=_PARAMETERS,
        parameter_descriptions=_PARAMETER_HELP,
        outputs=[*_OUTPUTS.items(), ("visualization", Visualization)],
        output_descriptions=_OUTPUT_HELP
        | {"visualization": "The blanks, samples and features, with a methods paragraph."},
        citations=citations,
        examples={"analyze_with_blanks": examples.analyze_with_blanks},
    )
