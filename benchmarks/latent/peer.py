"""Run R's lava, lavaSearch2 and lavaan, from Debian, on a model."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from benchmarks.common import apt_install

SCRIPT = Path(__file__).with_suffix(".R")


def run_peer(job: str, folder: Path, hypotheses: Sequence[str]) -> str:
    """Run a job of peer.R on the folder's data.tsv and model.txt, and return what it prints."""
    apt_install("r-cran-lavasearch2", "r-cran-lavaan")
    command = ["Rscript", str(SCRIPT), job, str(folder / "data.tsv"), str(folder / "model.txt"), *hypotheses]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
