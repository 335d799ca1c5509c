"""The plugin's citations, by BibTeX key."""

from qiime2.plugin import Citations

CITATIONS = Citations.load("citations.bib", package="q2_dbotu")


def cited(*keys: str) -> list[object]:
    return [CITATIONS[key] for key in keys]
