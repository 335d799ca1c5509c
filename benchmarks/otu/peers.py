"""The other programs: dbotu 1.5.3 from PyPI and Debian's vsearch."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import biom
import pandas as pd

from benchmarks.common import PEERS, Usage, apt_install, run_measured
from q2_dbotu.counts import feature_ids

_DBOTU = PEERS / "dbotu"
# Times the clustering alone, as for our own function; the timer counts CPU time too.
_DBOTU_SCRIPT = """
import signal, sys, time
import biom, dbotu
from Bio import SeqIO

study, cap = sys.argv[1], float(sys.argv[2])
counts = biom.load_table(study + "/table.biom").to_dataframe(dense=True).astype(int)
records = SeqIO.to_dict(SeqIO.parse(study + "/seqs.fasta", "fasta"))
signal.signal(signal.SIGPROF, lambda *_: sys.exit())
start = time.process_time()
signal.setitimer(signal.ITIMER_PROF, cap)
try:
    dbotu.DBCaller(counts, records, 0.1, 10.0, 0.0005).run()
finally:
    print(time.process_time() - start)
"""


def dbotu_seconds(study: Path, cap: float) -> float:
    """Return the CPU time of dbotu's clustering, or about `cap` if it was stopped there."""
    if not (_DBOTU / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", _DBOTU], check=True)
        packages = ["dbotu==1.5.3", "biom-format", "pandas<3"]
        subprocess.run([_DBOTU / "bin" / "python", "-m", "pip", "install", "--quiet", *packages], check=True)
        (_DBOTU / "ready").touch()
    return float(run_measured([_DBOTU / "bin" / "python", "-W", "ignore", "-c", _DBOTU_SCRIPT, study, cap]).output)


def run_vsearch(table: biom.Table, sequences: Mapping[str, str]) -> tuple[pd.Series, Usage]:
    """Cluster at 97% identity on one thread; return each feature's OTU and the resources used."""
    apt_install("vsearch")
    ids = feature_ids(table)
    with tempfile.NamedTemporaryFile("w") as fasta:
        for row, reads in enumerate(table.sum("observation")):
            if reads:
                fasta.write(f">{row};size={reads:.0f}\n{sequences[ids[row]]}\n")
        fasta.flush()
        options = ["--id", 0.97, "--sizein", "--xsize", "--threads", 1, "--quiet", "--uc", "-"]
        usage = run_measured(["vsearch", "--cluster_size", fasta.name, *options])
    hits = (line.split("\t")[8:10] for line in usage.output.splitlines() if line.startswith("H"))
    otu_rows = {int(member.split(";")[0]): int(centroid.split(";")[0]) for member, centroid in hits}
    return pd.Series([ids[otu_rows.get(row, row)] for row in range(len(ids))], ids), usage
