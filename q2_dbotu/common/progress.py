"""The progress bar of every long step."""

from tqdm import tqdm

QUIET_SECONDS = 2.0


def progress_bar(description: str, total: int, unit: str) -> tqdm:
    """Return a bar on standard error, which shows only once the step has proved slow."""
    return tqdm(desc=description, total=total, unit=f" {unit}", delay=QUIET_SECONDS, leave=False)
