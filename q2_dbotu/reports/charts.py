"""Charts, described as plotly.js takes them and drawn by assets/charts.js."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# Okabe and Ito's colours, which colour-blind readers can tell apart; the strongest come first.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#f0e442")
GREY = "#8a949e"


@dataclass(frozen=True)
class Chart:
    """Plotly traces as plain dicts, the titles of the two axes, and any layout to put over the shared one."""

    traces: Sequence[Mapping[str, Any]]
    x: str
    y: str
    layout: Mapping[str, Any] = field(default_factory=dict)
    title: str = ""  # of the saved SVG; by default the heading above the chart


def translucent(colour: str, opacity: float = 0.2) -> str:
    """Return a #rrggbb colour made see-through, for a band."""
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity})"
