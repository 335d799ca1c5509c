"""The study of the tutorial."""

from q2_dbotu.demo.simulation import Study, simulate_study


def tutorial_study() -> Study:
    """Return 24 samples of raw reads, from 12 controls and 12 treated subjects."""
    return simulate_study(samples=24, strains=150, reads=3000, errors_per_read=0.1, seed=1)
