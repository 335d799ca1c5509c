"""The entry point of the group `rachis.plugins`.

Releases before rachis read only the group `qiime2.plugins`, so the plugin must be in both. A framework that reads both
would register its types twice, and fail. It gets an empty stand-in here, which the whole plugin then replaces.
"""

from qiime2.plugin import Plugin
from qiime2.sdk import PluginManager

from q2_dbotu.plugin_setup import plugin as whole

_IS_LOADED_AGAIN = any(each.module == "q2_dbotu.plugin_setup" for each in PluginManager.iter_entry_points())

plugin = Plugin(whole.name, whole.version, whole.website, whole.package) if _IS_LOADED_AGAIN else whole
