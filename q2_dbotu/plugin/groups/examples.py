"""Usage examples of the actions that compare features."""

from qiime2.sdk.usage import Usage

from q2_dbotu.plugin import example_study as study


def compare_two_groups(use: Usage) -> None:
    (results,) = use.action(
        use.UsageAction(plugin_id="dbotu", action_id="compare_groups"),
        use.UsageInputs(
            table=use.init_artifact("table", study.make_table),
            metadata=study.metadata(use),
            group="treatment",
            reference="placebo",
            covariates=["age"],
        ),
        use.UsageOutputNames(results="results"),
    )
    results.assert_output_type("LatentModelResults")


def analyze_a_gradient(use: Usage) -> None:
    results, report = use.action(
        use.UsageAction(plugin_id="dbotu", action_id="analyze_groups"),
        use.UsageInputs(
            table=use.init_artifact("table", study.make_table), metadata=study.metadata(use), group="crp", control="fdr"
        ),
        use.UsageOutputNames(results="results", visualization="report"),
    )
    results.assert_output_type("LatentModelResults")
    report.assert_output_type("Visualization")


def visualize_comparison(use: Usage) -> None:
    (report,) = use.action(
        use.UsageAction(plugin_id="dbotu", action_id="visualize_latent_model"),
        use.UsageInputs(results=use.init_artifact("results", study.make_results)),
        use.UsageOutputNames(visualization="results_report"),
    )
    report.assert_output_type("Visualization")
