import os

import pytest

from q2_dbotu.sequences import workers


@pytest.mark.parametrize(
    ("variables", "quota", "expected"),
    [
        ({}, None, 12),
        ({}, "max 100000\n", 12),
        ({}, "250000 100000\n", 3),
        ({"SLURM_CPUS_PER_TASK": "4"}, None, 4),
        ({"GALAXY_SLOTS": "2", "NSLOTS": "many"}, "800000 100000\n", 2),
        ({"NSLOTS": "100"}, None, 12),
    ],
)
def test_no_threads_means_the_cores_of_the_job(monkeypatch, tmp_path, variables, quota, expected):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(12)), raising=False)
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(workers, "_CONTAINERS_QUOTA", tmp_path / "cpu.max")
    if quota:
        (tmp_path / "cpu.max").write_text(quota)
    assert (workers.thread_count(0), workers.thread_count(40)) == (expected, 40)
