from dataclasses import dataclass

import biom
import numpy as np
import pandas as pd
import pytest

from q2_dbotu.contaminants import remove_contaminants


@dataclass
class Study:
    """Counts of features × libraries, the blanks last."""

    counts: np.ndarray
    n_blanks: int = 0

    @property
    def table(self):
        n_features, n = self.counts.shape
        return biom.Table(self.counts, [f"f{k}" for k in range(n_features)], [f"s{k}" for k in range(n)])

    @property
    def metadata(self):
        n = self.counts.shape[1]
        return pd.DataFrame({"kind": ["tissue"] * (n - self.n_blanks) + ["blank"] * self.n_blanks}, self.table.ids())

    def clean(self, **columns):
        options = {"blank_column": "kind", "blank_values": ["blank"]} if self.n_blanks else {}
        return remove_contaminants(self.table, self.metadata.assign(**columns), **options, **{n: n for n in columns})

    def kept(self, **columns):
        """Return the cleaned counts, with every feature and without the blanks."""
        frame = self.clean(**columns).table.to_dataframe(dense=True)
        return frame.reindex(self.table.ids("observation"), fill_value=0).to_numpy()


@pytest.fixture
def study():
    return Study


@pytest.fixture
def contaminated():
    """Give a function that makes a study of 100 real features, then the reagents', with these shares of reagent."""

    def make(shares=(0.2,) * 15 + (0.01,) * 15, n_blanks=4, n_reagents=10, seed=0):
        rng = np.random.default_rng(seed)
        shares = np.r_[shares, np.ones(n_blanks)]
        own = rng.lognormal(rng.normal(0, 1.5, (100, 1)), 1, (100, len(shares)))
        reagents = rng.dirichlet(np.full(n_reagents, 3))[:, None] * rng.lognormal(0, 0.3, (n_reagents, len(shares)))
        mixed = np.r_[own / own.sum(axis=0) * (1 - shares), reagents / reagents.sum(axis=0) * shares]
        return Study(rng.poisson(mixed * np.where(shares < 1, 5000, 1000)), n_blanks)

    return make
