"""LinDA, ZicoSeq, ANCOM-BC and limma at their defaults, on two groups. Their results are kept on disk."""

import hashlib
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import PEERS, ROOT, apt_install
from benchmarks.groups.studies import Trial, Verdicts

NAMES = ("LinDA", "ZicoSeq", "ANCOM-BC")

_PREFIX = PEERS / "r-microbiomestat"
_HERE = Path(__file__).parent


def peer_verdicts(peer: str, trials: list[Trial]) -> list[Verdicts]:
    """A feature that a peer drops, or a trial in which it fails, has no findings."""
    return [
        Verdicts(*np.nan_to_num(each[:, :2].T, nan=1), np.nan_to_num(each[:, -1]))
        for each in run_peer(peer, trials, 99)
    ]


def run_peer(peer: str, trials: list[Trial], n_permutations: int, afresh: bool = False) -> list[np.ndarray]:
    """Return for each trial its features' family-wise p-values and q-values, the CPU seconds, and any normal scores."""
    folder = PEERS / "groups" / f"{peer}-{n_permutations}"
    folder.mkdir(parents=True, exist_ok=True)
    paths = [_written(trial, folder) for trial in trials]
    if missing := [path for path in paths if afresh or not Path(f"{path}.out").exists()]:
        if peer == "ANCOM-BC":
            command = [ROOT / ".venv-rachis" / "bin" / "python", _HERE / "ancombc.py"]
        elif peer == "limma":
            apt_install("r-bioc-limma")
            command = ["Rscript", _HERE / "peers.R", peer, "0"]
        else:
            command = [_rscript(), _HERE / "peers.R", peer, str(n_permutations)]
        subprocess.run([*command, *missing], check=True, capture_output=True)
    return [pd.read_csv(f"{path}.out").to_numpy(float) for path in paths]


def _written(trial: Trial, folder: Path) -> Path:
    frame = pd.DataFrame(trial.counts).add_prefix("f").assign(group=trial.group * 1, **trial.columns)
    text = frame.rename(index="s{}".format).to_csv()
    path = folder / f"{hashlib.sha256(text.encode()).hexdigest()[:20]}.csv"
    path.write_text(text)
    return path


def _rscript() -> Path:
    if not (_PREFIX / "bin" / "Rscript").exists():
        create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", _PREFIX, "r-microbiomestat", "r-gunifrac"], check=True)
    return _PREFIX / "bin" / "Rscript"
