"""Draws a walk as one SVG: the map with the path and its errors, beside the task graph."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape

from explore_envs.gridworld.grid import Cell, Grid, Node
from explore_envs.gridworld.metric import Demand, judge
from explore_envs.gridworld.walker import Walker

# The kind of error, or None for a sound move. The colours stay distinct under colour blindness.
KINDS: Mapping[Demand | None, tuple[str, str]] = {
    None: ("no error", "#9aa3ad"),
    "exploration": ("exploration error", "#0072b2"),
    "exploitation": ("exploitation error", "#e69f00"),
    "both": ("error of both kinds", "#c2378f"),
}
NODE_FILLS = {"activated": "#9fe0c0", "found": "#fff3b0", "not found": "#ffffff"}
INK, WALL, FLOOR, UNVISITED = "#1f2933", "#3e4c59", "#ffffff", "#dde2e7"
CELL, ROW, MARGIN, RADIUS, LETTER = 48, 34, 16, 10, 8  # in pixels; LETTER is a generous width of a character
LEGEND_ROW, LEGEND_COLUMN, ARCS = 22, 200, 110

Point = tuple[float, float]
Stroke = tuple[Cell, Cell, Demand | None]


def draw(grid: Grid, actions: Iterable[str]) -> str:
    walker = Walker(grid)
    strokes = Counter((move.origin, move.end, move.demand if move.error else None) for move in judge(walker, actions))
    visited = {grid.start} | {end for _, end, _ in strokes}
    nodes = grid.ordered_nodes()
    numbers = {node.name: str(number) for number, node in enumerate(nodes, start=1)}
    fills = {
        node.name: NODE_FILLS[
            "activated" if node.name in walker.active else "found" if node.cell in visited else "not found"
        ]
        for node in nodes
    }
    captions = [_caption(node, numbers, grid.goal) for node in nodes]

    columns, rows = (max(axis) + 1 for axis in zip(*grid.cells, strict=True))
    graph_left = MARGIN + columns * CELL + ARCS
    legend_top = 2 * MARGIN + max(rows * CELL, len(nodes) * ROW)
    width = max(graph_left + 2 * RADIUS + LETTER * max(map(len, captions)), MARGIN + 3 * LEGEND_COLUMN) + MARGIN
    height = legend_top + len(KINDS) * LEGEND_ROW
    on_map = {(x, y): (MARGIN + (x + 0.5) * CELL, MARGIN + (rows - y - 0.5) * CELL) for x, y in grid.cells}
    in_graph = {node.name: (graph_left, MARGIN + (row + 0.5) * ROW) for row, node in enumerate(nodes)}

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        'role="img" font-family="sans-serif" font-size="13">',
        "<title>The map with the path and its errors, beside the task graph</title>",
        f'<rect width="{width}" height="{height}" fill="{FLOOR}"/>',
        f'<rect x="{MARGIN}" y="{MARGIN}" width="{columns * CELL}" height="{rows * CELL}" fill="{WALL}"/>',
        *(_square(on_map[cell], CELL - 1, FLOOR if cell in visited else UNVISITED) for cell in sorted(grid.cells)),
        _square(on_map[grid.start], CELL - 8, "none", INK),
        *_path(strokes, on_map),
        *_arcs(nodes, in_graph),
    ]
    for node, caption in zip(nodes, captions, strict=True):
        parts += [_disc(at, fills[node.name], numbers[node.name]) for at in (on_map[node.cell], in_graph[node.name])]
        parts.append(_label(in_graph[node.name], caption))
    return "\n".join([*parts, *_legend(strokes, legend_top), "</svg>"])


def _caption(node: Node, numbers: Mapping[str, str], goal: str) -> str:
    needs = " or ".join("+".join(sorted(map(numbers.__getitem__, option), key=int)) for option in node.needs)
    return node.name + " (goal)" * (node.name == goal) + (f": needs {needs}" if needs else "")


def _path(strokes: Counter[Stroke], centres: Mapping[Cell, Point]) -> Iterator[str]:
    """One arrow for each kind of move between two cells, thicker with use, so size is bounded by the map's."""
    lanes: Counter[tuple[Cell, Cell]] = Counter()
    for (origin, end, kind), count in strokes.items():
        (x, y), lane, colour = centres[origin], lanes[origin, end], KINDS[kind][1]
        lanes[origin, end] += 1
        if origin == end:
            yield _cross((x - 15 + 10 * lane, y - 15), colour)
        else:
            dx, dy = end[0] - origin[0], origin[1] - end[1]
            aside, ahead = 4 + 5 * lane, CELL / 4  # arrows keep to the right, clear of those coming back
            tail = x + dx * ahead - dy * aside, y + dy * ahead + dx * aside
            yield _arrow(tail, dx, dy, colour, min(4, 1.5 + math.log2(count) / 2))


def _arcs(nodes: Sequence[Node], centres: Mapping[str, Point]) -> Iterator[str]:
    for node in nodes:
        x, y = centres[node.name]
        for index, option in enumerate(node.needs):
            dashes = ' stroke-dasharray="4 3"' if index else ""
            for parent in option:
                left, top = x - RADIUS, centres[parent][1]
                bend = left - min(ARCS, 10 + (y - top) / 2.5)
                curve = f"M{left:g} {top:g}C{bend:g} {top:g} {bend:g} {y:g} {left:g} {y:g}"
                yield f'<path d="{curve}" fill="none" stroke="{WALL}"{dashes}/>'
        if node.needs:
            yield f'<path d="M{x - RADIUS:g} {y:g}l-7 -4v8z" fill="{WALL}"/>'


def _legend(strokes: Counter[Stroke], top: int) -> Iterator[str]:
    def at(column: int, row: int) -> Point:
        return MARGIN + RADIUS + column * LEGEND_COLUMN, top + row * LEGEND_ROW

    for row, (kind, (meaning, colour)) in enumerate(KINDS.items()):
        x, y = at(0, row)
        count = sum(count for (_, _, other), count in strokes.items() if other == kind)
        yield _arrow((x - CELL / 4, y), 1, 0, colour, 2.5) + _label((x, y), f"{meaning}: {count}")
    for row, (meaning, fill) in enumerate(NODE_FILLS.items()):
        yield _disc(at(1, row), fill, "") + _label(at(1, row), f"node {meaning}")
    yield _square(at(2, 0), 16, "none", INK) + _label(at(2, 0), "start")
    yield _square(at(2, 1), 16, UNVISITED) + _label(at(2, 1), "never visited")
    yield _cross(at(2, 2), INK) + _label(at(2, 2), "refused action")


def _square(centre: Point, side: int, fill: str, outline: str = "none") -> str:
    x, y = (middle - side / 2 for middle in centre)
    return f'<rect x="{x:g}" y="{y:g}" width="{side}" height="{side}" fill="{fill}" stroke="{outline}"/>'


def _disc(centre: Point, fill: str, number: str) -> str:
    x, y = centre
    return (
        f'<circle cx="{x:g}" cy="{y:g}" r="{RADIUS}" fill="{fill}" stroke="{INK}"/>'
        f'<text x="{x:g}" y="{y + 4.5:g}" text-anchor="middle" fill="{INK}">{number}</text>'
    )


def _label(beside: Point, text: str) -> str:
    return f'<text x="{beside[0] + 2 * RADIUS:g}" y="{beside[1] + 4.5:g}" fill="{INK}">{escape(text)}</text>'


def _arrow(tail: Point, dx: int, dy: int, colour: str, thickness: float) -> str:
    shaft = f"M{tail[0]:g} {tail[1]:g}l{dx * CELL // 2} {dy * CELL // 2}"
    head = f"l{-5 * dx - 4 * dy} {-5 * dy + 4 * dx}"  # half of one, on the outer side
    return f'<path d="{shaft}{head}" fill="none" stroke="{colour}" stroke-width="{thickness:.1f}"/>'


def _cross(centre: Point, colour: str) -> str:
    return f'<path d="M{centre[0] - 4:g} {centre[1] - 4:g}l8 8m0 -8l-8 8" stroke="{colour}" stroke-width="2"/>'
