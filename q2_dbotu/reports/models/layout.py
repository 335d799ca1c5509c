"""Lay a model's paths out in columns, in pixels, so that no arrow crosses a box and no number covers another.

Each arrow ends in a level stretch of its own, beside the box that it points to. Its number sits on that stretch.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

BOX_WIDTH = 112

_STRETCH = 46
_BEND = 64
_PORT = 15
_SPACE = 12
_ALONG = np.linspace(0, 1, 13)[1:-1, None]


class Edge(NamedTuple):
    source: str
    target: str
    is_directed: bool


@dataclass(frozen=True)
class Box:
    """The centre and the height."""

    x: float
    y: float
    height: float


@dataclass(frozen=True)
class Layout:
    """For each edge, the points of its curve and the place of its number."""

    boxes: dict[str, Box]
    curves: list[np.ndarray]
    numbers: list[tuple[float, float]]
    width: float
    height: float


def lay_out(
    heights: Mapping[str, float], ovals: Collection[str], edges: Sequence[Edge], on_right: Collection[str], ports: bool
) -> Layout:
    """Place boxes of at least these `heights`. Without `ports`, arrows share their ends and get no numbers."""
    columns: dict[Hashable, int] = dict(_columns(list(heights), edges, on_right).items())
    routes = [_route(edge, columns) for edge in edges]
    # Arrows that leave a box on one side share a port, and each that arrives has its own.
    ends = [
        (
            (route[0], _side(columns, route[0], route[1]), -1),
            (route[-1], _side(columns, route[-1], route[-2]), place if ports else -1),
        )
        for place, route in enumerate(routes)
    ]
    sides: dict[tuple[Hashable, int], dict[int, Hashable]] = defaultdict(dict)
    for route, pair in zip(routes, ends, strict=True):
        for (name, side, port), neighbour in zip(pair, (route[1], route[-2]), strict=True):
            sides[name, side][port] = neighbour
    sizes = {
        name: max(heights.get(str(name), 0), _PORT * max(len(sides[name, -1]), len(sides[name, 1]))) for name in columns
    }
    ys, height = _rows(columns, sizes, routes)
    stretches = {(columns[name], side) for pair in ends for name, side, port in pair if port >= 0}
    xs, width = _centres(max(columns.values()) + 1, stretches)

    def beside(name: Hashable, side: int, port: int | None = None) -> list[tuple[float, float]]:
        """Return a port's place on its box, and where its level stretch ends."""
        order = sorted(sides[name, side], key=lambda each: ys[sides[name, side][each]])
        drop = 0 if port is None else _PORT * (order.index(port) - (len(order) - 1) / 2)
        edge = BOX_WIDTH / 2 * (np.sqrt(1 - (2 * drop / sizes[name]) ** 2) if name in ovals else 1)
        reach = BOX_WIDTH / 2 + _STRETCH * ((columns[name], side) in stretches)
        return [(xs[columns[name]] + side * each, ys[name] + drop) for each in (edge, reach)]

    curves, numbers = [], []
    for route, (start, end) in zip(routes, ends, strict=True):
        passes = [beside(name, side)[1] for name in route[1:-1] for side in (-start[1], start[1])]
        points = np.array([*beside(*start), *passes, *beside(*end)[::-1]])
        curves.append(_smoothed(points, is_arc=start[1] == end[1]))
        numbers.append((points[-2, 0] - end[1] * 0.4 * _STRETCH, points[-1, 1]))
    boxes = {name: Box(xs[columns[name]], ys[name], sizes[name]) for name in heights}
    return Layout(boxes, curves, numbers, max([width, *(curve[:, 0].max() + 2 for curve in curves)]), height)


def _columns(names: list[str], edges: Sequence[Edge], on_right: Collection[str]) -> dict[str, int]:
    """Put each variable to the right of its causes, unless it is `on_right` of its effects, or closes a loop."""
    causes: dict[str, list[str]] = {name: [] for name in names}
    for source, target, _ in (edge for edge in edges if edge.is_directed):
        earlier, later = (target, source) if source in on_right else (source, target)
        causes[later].append(earlier)
    columns: dict[str, int] = {}

    def place(name: str) -> int:
        if name not in columns:
            columns[name] = -1
            columns[name] = 1 + max(map(place, causes[name]), default=-1)
        return columns[name]

    for name in names:
        place(name)
    for name in (name for name in names if not causes[name]):
        columns[name] = min((columns[later] - 1 for later in names if name in causes[later]), default=0)
    return {name: columns[name] for name in names}


def _route(edge: Edge, columns: dict[Hashable, int]) -> list[Hashable]:
    """Return an edge's boxes, and between them a lane in each column that it crosses. The lanes join `columns`."""
    first, last = columns[edge.source], columns[edge.target]
    step = 1 if last > first else -1
    lanes = {(edge.source, edge.is_directed, column): column for column in range(first + step, last, step)}
    columns.update(lanes.items())
    return [edge.source, *lanes, edge.target]


def _side(columns: Mapping[Hashable, int], name: Hashable, neighbour: Hashable) -> int:
    return -1 if columns[neighbour] < columns[name] else 1


def _rows(
    columns: Mapping[Hashable, int], sizes: Mapping[Hashable, float], routes: Sequence[Sequence[Hashable]]
) -> tuple[dict[Hashable, float], float]:
    """Order each column by the mean height of its neighbours to the left, and spread it over the whole height."""
    members = [[name for name in columns if columns[name] == each] for each in range(max(columns.values()) + 1)]
    height = max(sum(sizes[name] + _SPACE for name in names) for names in members)
    neighbours = defaultdict(list)
    for first, second in (pair for route in routes for pair in pairwise(route)):
        neighbours[first].append(second)
        neighbours[second].append(first)
    ys: dict[Hashable, float] = {}
    for names in filter(None, members):
        pulls = {name: np.mean([ys[each] for each in neighbours[name] if each in ys] or [height]) for name in names}
        space, top = (height - sum(sizes[name] for name in names)) / len(names), 0.0
        for name in sorted(names, key=pulls.__getitem__):
            ys[name], top = top + (space + sizes[name]) / 2, top + space + sizes[name]
    return ys, height


def _centres(n_columns: int, stretches: set[tuple[int, int]]) -> tuple[list[float], float]:
    centres, right = [], 2.0 - _BEND
    for column in range(n_columns):
        centres.append(right + _BEND + _STRETCH * ((column, -1) in stretches) + BOX_WIDTH / 2)
        right = centres[-1] + BOX_WIDTH / 2 + _STRETCH * ((column, 1) in stretches)
    return centres, right + 2


def _smoothed(points: np.ndarray, is_arc: bool) -> np.ndarray:
    """Join level stretches, each a pair of points, by curves. An arc returns to the column that it left."""
    eased = np.hstack([_ALONG, (1 - np.cos(np.pi * _ALONG)) / 2])
    parts = [points[:2]]
    for start, following in zip(points[1:-1:2], points[2:].reshape(-1, 2, 2), strict=True):
        bend = start + eased * (following[0] - start)
        if is_arc:
            bend[:, :1] += np.sin(np.pi * _ALONG) * min(0.8 * _BEND, 8 + 0.15 * abs(following[0, 1] - start[1]))
        parts += [bend, following]
    curve = np.vstack(parts)
    return curve[np.r_[True, np.diff(curve, axis=0).any(axis=1)]]
