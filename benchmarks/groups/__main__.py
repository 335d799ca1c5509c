"""Run every benchmark of compare-groups."""

from benchmarks.common import parser_with_data
from benchmarks.groups import community, fold_changes, level, power, real, speed, spreads

data = parser_with_data(__doc__).parse_args().data
for benchmark in (level, power, real, community, fold_changes, spreads):
    benchmark.run(data)
for jobs in speed.JOBS:
    speed.run(jobs)
