"""What differs between releases of QIIME 2, and how its objects reach the science."""

import sys
import warnings
from collections.abc import Iterable

import pandas as pd
import qiime2
from qiime2.plugin import Int, Range

Threads = getattr(qiime2.plugin, "Threads", Int % Range(0, None))


def show_cautions(sentences: Iterable[str]) -> None:
    """Pass cautions on to whoever runs the action."""
    category = getattr(sys.modules.get("rachis.core.exceptions"), "RachisWarning", UserWarning)
    for sentence in sentences:
        warnings.warn(sentence, category, stacklevel=2)


def as_frame(metadata: qiime2.Metadata) -> pd.DataFrame:
    """Return the metadata, where a column of numbers that is declared categorical, such as a batch, stays so."""
    frame = metadata.to_dataframe()
    for name, column in metadata.columns.items():
        if column.type == "categorical":
            labels = frame[name].dropna().unique()
            numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce")
            if numbers.notna().all():
                frame[name] = pd.Categorical(frame[name], categories=labels[numbers.argsort()])
    return frame
