"""Where a run's steps and edges go: layers from top to bottom, at any width.

A layer is a row of equally wide boxes, so every place is a percentage of the width and no browser has to measure
anything. An edge that passes a layer does so on a rail at the left. One that a longer path implies is left out.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from capgate.capabilities.workflow import graph
from capgate.capabilities.workflow.schemas import Step

MOST_ACROSS = 3
"""What a phone has room for. In a wider layer, steps share boxes."""
_GUTTER = 8
"""For the rails, as in runs.css."""

Links = Mapping[str, frozenset[str]]


@dataclass(frozen=True)
class Line:
    top: float
    bottom: float
    partial: bool = False
    """It joins only some of its boxes' steps."""


@dataclass
class Box:
    steps: list[str]
    centre: float = 0
    is_led_to: bool = False


@dataclass
class Layer:
    boxes: list[Box]
    lines: list[Line] = field(default_factory=list)
    """From the layer above."""
    rails: list[Line] = field(default_factory=list)


def lay_out(steps: Sequence[Step]) -> list[Layer]:
    ids = [[step.id for step in layer] for layer in graph.layers(steps)]
    before = _nearest_needs(ids, {step.id: graph.needs(step) for step in steps})
    after = {each: frozenset(other for other in before if each in before[other]) for each in before}
    depth = {each: number for number, layer in enumerate(ids) for each in layer}
    on_rails = {need for each in before for need in before[each] if depth[each] - depth[need] > 1}

    layers: list[Layer] = []
    above: dict[str, float] = {}
    for layer in ids:
        boxes = _boxed(layer, before, after)
        # Fewer edges cross if a box lies under what it needs, and else beside the rail that it leads to.
        boxes.sort(key=lambda box: on_rails.isdisjoint(box.steps))
        boxes.sort(key=lambda box: _mean(above.get(need, 0) for each in box.steps for need in before[each]))
        _spread(boxes, left=_GUTTER if on_rails else 0)
        above = {each: box.centre for box in boxes for each in box.steps}
        layers.append(Layer(boxes))
    _join(layers, before)
    return layers


def _nearest_needs(layers: Iterable[Iterable[str]], needs: Mapping[str, set[str]]) -> Links:
    earlier: dict[str, set[str]] = {}
    nearest = {}
    for each in (each for layer in layers for each in layer):
        implied = set[str]().union(*(earlier[need] for need in needs[each]))
        earlier[each], nearest[each] = implied | needs[each], frozenset(needs[each] - implied)
    return nearest


def _boxed(layer: list[str], before: Links, after: Links) -> list[Box]:
    """A box for each step; else one for those with the same edges; else one for all."""
    if len(layer) <= MOST_ACROSS:
        return [Box([each]) for each in layer]
    alike = defaultdict(list)
    for each in layer:
        alike[before[each], after[each]].append(each)
    return [Box(each) for each in alike.values()] if len(alike) <= MOST_ACROSS else [Box(layer)]


def _mean(places: Iterable[float]) -> float:
    return fmean(list(places) or [0])


def _spread(boxes: Sequence[Box], left: float) -> None:
    for number, box in enumerate(boxes):
        box.centre = round(left + (100 - left) * (number + 0.5) / len(boxes), 2)


def _join(layers: Sequence[Layer], before: Links) -> None:
    placed = [(depth, box) for depth, layer in enumerate(layers) for box in layer.boxes]
    routes: list[tuple[int, int, Box, Box, bool]] = []
    rail_of: dict[str, int] = {}
    rail_ends: list[int] = []
    for top, source in placed:
        for bottom, target in placed:
            joined = sum(len(before[each].intersection(source.steps)) for each in target.steps)
            if joined:
                target.is_led_to = True
                routes.append((top, bottom, source, target, joined < len(source.steps) * len(target.steps)))
        if routes and routes[-1][2] is source and routes[-1][1] > top + 1:
            rail_of[source.steps[0]] = _take_a_rail(rail_ends, top, routes[-1][1])

    for top, bottom, source, target, partial in routes:
        rail = round(_GUTTER * (rail_of.get(source.steps[0], 0) + 1) / (len(rail_ends) + 1), 2)
        places = [source.centre, *[rail] * (bottom - top - 1), target.centre]
        for layer, (start, end) in zip(layers[top + 1 : bottom + 1], pairwise(places), strict=True):
            _add(layer.lines, Line(start, end, partial))
            if layer is not layers[bottom]:
                _add(layer.rails, Line(rail, rail, partial))


def _take_a_rail(ends: list[int], top: int, bottom: int) -> int:
    """The first that is free from `top` on. All the long edges from one box share it."""
    free = next((rail for rail, end in enumerate(ends) if end <= top), len(ends))
    ends[free : free + 1] = [bottom]
    return free


def _add(lines: list[Line], line: Line) -> None:
    if line not in lines:
        lines.append(line)
