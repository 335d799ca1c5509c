"""The usage example of fit-latent-model."""

from qiime2.sdk.usage import Usage

from q2_dbotu.plugin import example_study as study


def fit_three_markers(use: Usage) -> None:
    (results,) = use.action(
        use.UsageAction(plugin_id="dbotu", action_id="fit_latent_model"),
        use.UsageInputs(
            metadata=study.metadata(use),
            model="inflammation =~ crp + il6 + tnf; crp + il6 + tnf ~ treatment + age",
            hypotheses=["crp~treatment", "il6~treatment", "tnf~treatment"],
            reference_levels=["treatment=placebo"],
        ),
        use.UsageOutputNames(results="results"),
    )
    results.assert_output_type("LatentModelResults")
