"""The settings that the richness functions share, as a user gave them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeAlias

from q2_dbotu.common.options import checked_seed, checked_whole, require_choice, require_level, require_number
from q2_dbotu.study.table import MAX_READS

if TYPE_CHECKING:
    import skbio

    from q2_dbotu.richness.tree import Tree

Phylogeny: TypeAlias = "skbio.TreeNode | Tree"

RARE_COUNTS, DIRICHLET, MIXTURE = MODELS = ("rare-counts", "dirichlet", "dirichlet-mixture")
AUTO = "auto"
DOWNEY_CONCENTRATION = 0.1
CONCENTRATION_RANGE = (0.001, 1000.0)
MAX_RELIABLE_COUNT = 100

_MODELS_WITH = {"concentration": [DIRICHLET], "unbias": [DIRICHLET], "cleaning": [DIRICHLET, MIXTURE]}
_OR_AUTO = f"To have it chosen from the data, write {AUTO!r}."


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Checked settings. `fit_richness` says what each means."""

    depth: int | None = None
    coverage: float | None = None
    model: str = RARE_COUNTS
    credible_level: float = 0.95
    min_reliable_count: int | None = None
    concentration: float | str = DOWNEY_CONCENTRATION
    cleaning: float | str = 0.0
    unbias: bool = False
    random_seed: int = 0
    phylogeny: "Phylogeny | None" = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Settings":
        """Take the settings by name from a function's arguments, which must spell them out for its users."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    def __post_init__(self) -> None:
        require_choice("model", self.model, MODELS)
        require_level("credible_level", self.credible_level)
        checked_seed(self.random_seed)
        if self.depth is not None:
            checked_whole("depth", self.depth, 1, MAX_READS)
        if self.coverage is not None:
            require_level("coverage", self.coverage)
            if self.depth is not None:
                raise ValueError(
                    f"depth is {self.depth!r} and coverage is {self.coverage!r}, but samples are compared at one or "
                    "the other. Leave one out."
                )
        if self.min_reliable_count is not None:
            checked_whole("min_reliable_count", self.min_reliable_count, 1, MAX_RELIABLE_COUNT)
        if self.concentration != AUTO:
            require_number("concentration", self.concentration, *CONCENTRATION_RANGE, _OR_AUTO)
        if self.cleaning != AUTO:
            require_number("cleaning", self.cleaning, 0, MAX_READS, _OR_AUTO)
        for name, models in _MODELS_WITH.items():
            if getattr(self, name) != getattr(Settings, name) and self.model not in models:
                raise ValueError(
                    f"{name} is {getattr(self, name)!r}, but the model {self.model!r} has no such setting. "
                    f"Leave it out, or set model to {' or '.join(map(repr, models))}."
                )
