"""The peers: iNEXT and preseqR, each in an R of its own from conda-forge, and a Pitman–Yor process."""

import hashlib
import subprocess
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln

from benchmarks.common import PEERS, ROOT
from q2_dbotu.richness.sample import Sample

_SCRIPT = ROOT / "benchmarks" / "richness" / "peers.R"
_PACKAGES = {"inext": "r-inext=3.0.2", "preseqr": "r-preseqr"}

Case = tuple[np.ndarray, float]  # counts, and the depth to estimate at


def run_peer(task: str, cases: Sequence[Case]) -> np.ndarray:
    """Return the numbers that a task of peers.R prints, a row for each case."""
    package = _PACKAGES[task.split("-")[0]]
    prefix = PEERS / package.split("=")[0]
    if not (prefix / "bin" / "Rscript").exists():
        create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", prefix, package], check=True)
    command = [prefix / "bin" / "Rscript", _SCRIPT, task]
    output = subprocess.run(command, input=_as_text(cases), stdout=subprocess.PIPE, text=True, check=True).stdout
    return np.genfromtxt(output.splitlines()).reshape(len(cases), -1)


def peer_results(task: str, cases: Sequence[Case]) -> np.ndarray:
    """Return what `run_peer` does. The peers are slow, so their results are kept."""
    saved = PEERS / "richness-results" / f"{task}-{hashlib.sha256(_as_text(cases).encode()).hexdigest()}.txt"
    if not saved.exists():
        results = run_peer(task, cases)
        saved.parent.mkdir(exist_ok=True)
        np.savetxt(saved, results)
    return np.loadtxt(saved, ndmin=2)


def pitman_yor(sample: Sample, depth: int) -> float:
    """Return the features expected at a depth, with the parameters at their maximum likelihood (Favaro et al. 2009)."""
    reads, observed = sample.reads, sample.observed

    def cost(parameters: np.ndarray) -> float:
        discount, strength = parameters[0], np.exp(parameters[1]) - parameters[0]
        tables = np.log(strength + discount * np.arange(1, observed)).sum()
        seats = (gammaln(sample.counts - discount) - gammaln(1 - discount)) @ sample.features
        return float(gammaln(strength + reads) - gammaln(strength + 1) - tables - seats)

    fits = [minimize(cost, [start, 2], bounds=[(1e-6, 0.999), (-10, 14)]) for start in (0.1, 0.7)]
    discount, log_sum = min(fits, key=lambda fit: fit.fun).x
    strength = np.exp(log_sum) - discount
    rising = gammaln(strength + np.array([depth, reads]) + discount) - gammaln(strength + np.array([depth, reads]))
    return float(observed + (observed + strength / discount) * np.expm1(rising[0] - rising[1]))


def _as_text(cases: Sequence[Case]) -> str:
    return "".join(f"{depth} {' '.join(map(str, counts))}\n" for counts, depth in cases)
