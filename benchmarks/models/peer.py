"""Run R's lavaan, lava and lavaSearch2, from Debian, on a model."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.common import apt_install


def run_lavaan(job: str, data: pd.DataFrame, model: str) -> str:
    return _run("lavaan.R", job, data, model, [])


def run_lava(job: str, data: pd.DataFrame, model: str, hypotheses: Sequence[str]) -> str:
    return _run("lava.R", job, data, model, hypotheses)


def _run(script: str, job: str, data: pd.DataFrame, model: str, more: Sequence[str]) -> str:
    apt_install("r-cran-lavasearch2", "r-cran-lavaan")
    with tempfile.TemporaryDirectory() as name:
        data_path, model_path = Path(name) / "data.tsv", Path(name) / "model.txt"
        data.to_csv(data_path, sep="\t", na_rep="NA", index_label="id")
        model_path.write_text(model)
        command = ["Rscript", Path(__file__).with_name(script), job, data_path, model_path, *more]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
