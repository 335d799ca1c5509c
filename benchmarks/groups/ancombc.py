"""Does for scikit-bio's ANCOM-BC, with a pseudocount of 1, what peers.R does. It needs scikit-bio 0.7."""

import sys
import time

import pandas as pd
from scipy.stats import false_discovery_control
from skbio.stats.composition import ancombc

for path in sys.argv[1:]:
    data = pd.read_csv(path, index_col=0)
    metadata = data.filter(["group", "covariate"])
    start = time.process_time()
    tests = ancombc(data.drop(columns=metadata.columns) + 1, metadata, " + ".join(metadata)).result.xs("group", level=1)
    verdicts = {"p": tests["qvalue"], "q": false_discovery_control(tests["pvalue"].fillna(1))}
    pd.DataFrame(verdicts).assign(seconds=time.process_time() - start).to_csv(f"{path}.out", index=False)
