"""The function that users call."""

import os
from collections.abc import Mapping, Sequence

from q2_dbotu.reads.results import DenoisedReads

File = str | os.PathLike[str]
Files = Mapping[str, File | Sequence[File]]


def denoise(
    files: Files,
    *,
    primers: Sequence[str] | None = None,
    trim_primers: bool = True,
    forward_only: bool = False,
    n_threads: int = 1,
) -> DenoisedReads:
    """Turn demultiplexed amplicon reads, from any platform, into a table of OTUs and their sequences.

    Pairs are merged, and primers, adapters and PhiX are removed. OTUs are called from the better reads of all samples
    at once. Each other read then joins its nearest OTU, if its qualities allow the differences.

    Parameters
    ----------
    files
        Each sample's FASTQ file, or its forward and reverse files, by its ID. They may be compressed.
    primers
        The primers to cut, as IUPAC codes from 5' to 3'. By default they are found in the reads.
    trim_primers
        False leaves primers on the reads.
    forward_only
        Use the forward read of each pair alone, as when pairs don't overlap.
    n_threads
        Samples are taken this many at a time; 0 uses all the job's cores. The result doesn't depend on it.

    Returns
    -------
    DenoisedReads
        The `table`, the `sequences` by feature ID, the `stats` of each sample, and `notes` that call for care.

    Raises
    ------
    ValueError
        If a file is missing, damaged or in Phred+64, if mates are out of step, if hardly any pairs overlap, or if no
        OTU is found.
    """
    from q2_dbotu.reads.pipeline import run  # numba is slow to import, and QIIME 2 imports this at every start

    return run(files, primers, trim_primers, forward_only, n_threads)
