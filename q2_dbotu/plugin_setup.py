"""The entry point through which QIIME 2 finds the plugin."""

from qiime2.plugin import Plugin

from q2_dbotu import __version__
from q2_dbotu.plugin import contaminants, groups, models, otu, reads, results, richness
from q2_dbotu.plugin.formats import DbOTUFileFormat

plugin = Plugin(
    name="dbotu",
    version=__version__,
    website="",
    package="q2_dbotu",
    short_description="From amplicon reads to OTUs, richness and group comparisons.",
    description=(
        "Turns amplicon reads into distribution-based OTUs, removes contaminants, estimates richness with credible "
        "intervals, and compares groups with tests that hold in small studies."
    ),
    user_support_text="See README.md and the docs folder of the plugin's source.",
)

plugin.register_formats(DbOTUFileFormat)
for step in (reads, otu, contaminants, richness, results, groups, models):
    step.register(plugin)
