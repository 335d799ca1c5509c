"""Give each count a source: first the reagents, then strays, and the sample itself for all that is left."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from q2_dbotu.common.progress import progress_bar
from q2_dbotu.contaminants.constants import Constants
from q2_dbotu.contaminants.libraries import Libraries
from q2_dbotu.contaminants.reagents import Reagents, find_reagents
from q2_dbotu.contaminants.strays import ROUNDS, find_strays


class Source(IntEnum):
    OWN = 0
    REAGENT = 1
    BACKGROUND = 2  # real in other samples, and here no more than what reaches the blanks
    CROSS_TALK = 3
    BLANK = 4


@dataclass(frozen=True)
class Verdicts:
    """Each count's source, what the blanks said, and each run's rate of cross-talk."""

    sources: np.ndarray
    reagents: Reagents
    rates: np.ndarray


def judge(study: Libraries, constants: Constants) -> Verdicts:
    with progress_bar("Removing contaminants", 1 + ROUNDS, "steps") as bar:
        reagents = find_reagents(study, constants)
        bar.update()
        in_blank, is_reagent = study.is_blank[study.library], reagents.is_marked | reagents.is_missed
        strays = find_strays(study, ~in_blank & ~is_reagent, reagents.chance, constants, bar.update)
    sources = np.select(
        [in_blank, is_reagent, strays.is_stray & strays.is_cross_talk, strays.is_stray],
        [Source.BLANK, Source.REAGENT, Source.CROSS_TALK, Source.BACKGROUND],
        Source.OWN,
    )
    return Verdicts(sources, reagents, strays.rates)
