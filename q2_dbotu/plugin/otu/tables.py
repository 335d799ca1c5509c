"""Tables out of QIIME 2's BIOM format. biom's own reader is slow on raw reads, and old ones refuse non-ASCII IDs."""

import biom
import scipy.sparse
from q2_types.feature_table import BIOMV210Format


def read_table(file: BIOMV210Format) -> biom.Table:
    with file.open() as hdf5:
        ids = [hdf5[axis]["ids"] for axis in ("observation", "sample")]
        features, samples = ([name.decode() for name in names[:]] for names in ids)
        arrays = tuple(hdf5["observation/matrix"][name][:] for name in ("data", "indices", "indptr"))
    return biom.Table(scipy.sparse.csr_matrix(arrays, (len(features), len(samples))), features, samples)
