import os
import resource
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from q2_dbotu.otu import assign_otus
from q2_dbotu.otu.errors.shortlist import shortlist
from q2_dbotu.sequences.compiled import entry_point
from q2_dbotu.sequences.numba_import import numba
from tests.otu.reference import make_table


def new_doubler():
    def double(number):
        return 2 * number

    return entry_point(double)


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_compiled_anew_and_mended(tmp_path, monkeypatch, pattern, kept):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    new_doubler()(1)
    (file,) = tmp_path.rglob(pattern)
    os.truncate(file, int(kept * file.stat().st_size))
    assert new_doubler()(2) == 4
    later = new_doubler()
    assert later(3) == 6
    assert later.stats.cache_hits


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_cache_on_a_full_disk_stops_nothing(tmp_path, monkeypatch, is_damaged):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    if is_damaged:
        new_doubler()(1)
        os.truncate(*tmp_path.rglob("*.nbi"), 0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        doubled = new_doubler()(2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (doubled, new_doubler()(3)) == (4, 6)


@pytest.mark.parametrize("before", ["", "import coverage"])
def test_numba_works_beside_an_old_coverage_and_leaves_it_importable(tmp_path, before):
    (tmp_path / "coverage.py").write_text("__version__ = '6.5.0'")
    script = f"""
import sys
sys.path.insert(0, sys.argv[1])
{before}
import q2_dbotu.otu.caller, q2_dbotu.otu.errors.caller
import coverage
print(coverage.__version__)
"""
    result = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=False)
    assert result.stdout.strip() == "6.5.0", result.stderr


def test_ctrl_c_stops_a_test_that_would_simulate_for_minutes():
    rng = np.random.default_rng(0)
    parent = np.append(rng.integers(500, 1000, 2000), 1)
    sequences = {"parent": "ACGTTGCAAGGCTTAACCGG", "error": "ACGTTGCAAGGCTTAACCGT"}
    assign_otus(make_table({"parent": [99], "error": [1]}), sequences, test="chi-squared")  # compiles
    table = make_table({"parent": parent, "error": rng.poisson(parent / 50 * rng.gamma(50, 1 / 50, len(parent)))})
    threading.Timer(0.3, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        assign_otus(table, sequences, test="chi-squared", pval_crit=1e-6)
    assert time.process_time() - start < 30


def test_ctrl_c_stops_the_default_test_on_long_reads(monkeypatch):
    rng, searched = np.random.default_rng(0), []
    sequences = {str(row): "".join(rng.choice(list("ACGT"), 4500)) for row in range(20)}

    def interrupted(*arguments):
        searched.append(arguments)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return shortlist(*arguments)

    monkeypatch.setattr("q2_dbotu.otu.errors.caller.shortlist", interrupted)
    with pytest.raises(KeyboardInterrupt):
        assign_otus(make_table({id_: [2 ** int(id_)] for id_ in sequences}), sequences)
    assert len(searched) == 1
