"""Run iNEXT and breakaway, each in an R of its own from conda-forge."""

import hashlib
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import PEERS
from q2_dbotu.richness.sample import Sample

_SCRIPT = Path(__file__).with_suffix(".R")
_PACKAGES = {"inext": "r-inext=3.0.2", "breakaway": "r-breakaway=3.0"}

Case = tuple[Sample, int]  # a sample, and the depth to estimate at


def run_peer(task: str, cases: Sequence[Case]) -> np.ndarray:
    """Return the numbers that a task of peers.R prints, a row for each case."""
    package = _PACKAGES[task.split("-")[0]]
    prefix = PEERS / package.split("=")[0]
    if not (prefix / "bin" / "Rscript").exists():
        create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", prefix, package], check=True)
    command = [prefix / "bin" / "Rscript", _SCRIPT, task]
    output = subprocess.run(command, input=_as_text(cases), stdout=subprocess.PIPE, text=True, check=True).stdout
    return np.loadtxt(output.splitlines(), ndmin=2)


def inext_intervals(cases: Sequence[Case]) -> np.ndarray:
    """Return iNEXT's estimate and 90% limits for each case. Its bootstrap is slow, so results are kept."""
    saved = PEERS / "inext-results" / f"{hashlib.sha256(_as_text(cases).encode()).hexdigest()}.txt"
    if not saved.exists():
        intervals = run_peer("inext", cases)
        saved.parent.mkdir(exist_ok=True)
        np.savetxt(saved, intervals)
    return np.loadtxt(saved, ndmin=2)


def _as_text(cases: Sequence[Case]) -> str:
    return "".join(f"{depth} {' '.join(map(str, sample.feature_counts()))}\n" for sample, depth in cases)
