"""The actions that compare features or fit a model, and their artifact."""

from qiime2.plugin import Plugin

from q2_dbotu.plugin.latent.artifacts import register_artifacts
from q2_dbotu.plugin.latent.group_registration import register_groups
from q2_dbotu.plugin.latent.model_registration import register_models


def register(plugin: Plugin) -> None:
    """Add this area's types and actions to the plugin."""
    register_artifacts(plugin)
    register_groups(plugin)
    register_models(plugin)
