import os
import signal
import threading
import time

import numba
import numpy as np
import pytest

from q2_dbotu.otu import assign_otus
from q2_dbotu.otu.compiled import entry_point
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
