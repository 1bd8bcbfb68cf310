"""The report's tables and plots, as HTML and inline SVG."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

import numpy as np

from robot_annotate.core.frames import Floats

_RESULT_COLOURS = {
    "success": "#2e9e6b",
    "failure": "#d9534f",
    "no outcome": "#e3b341",
    "set aside": "#aab2bd",
}
_LINES = ("#3b7dd8", "#e8833a", "#8a63d2", "#2e9e6b")
_WIDTH, _HEIGHT = 260, 100
_STYLE = Path(__file__).with_name("report.css").read_text()


def page(title: str, sections: Iterable[str]) -> str:
    """The whole file. It may load and run nothing."""
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    head = f'<meta charset=utf-8><meta http-equiv=Content-Security-Policy content="{policy}">'
    head += f"<title>{escape(title)}</title><style>{_STYLE}</style>"
    return f"<!doctype html><html lang=en>{head}<h1>{escape(title)}</h1>{''.join(sections)}</html>"


def section(title: str, *parts: str, note: str = "") -> str:
    """Parts side by side under a heading."""
    body = "".join(parts) or "Nothing to show."
    heading = f"<h2>{escape(title)}</h2><p>{escape(note)}</p>"
    return f"<section>{heading}<div class=row>{body}</div></section>"


def figures(values: Mapping[str, object]) -> str:
    """A few large numbers."""
    cells = "".join(f"<div>{value}<small>{name}</small></div>" for name, value in values.items())
    return f"<div class='row figures'>{cells}</div>"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table. Its cells are HTML, so users' text must be escaped first."""
    body = "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in rows)
    return f"<table><tr>{''.join(f'<th>{cell}' for cell in header)}{body}</table>"


def _key(name: str, colour: str) -> str:
    return f"<span class=key><i style=background:{colour}></i>{escape(name)}</span>"


def legend() -> str:
    """The key to the colours that `stack` uses."""
    return "".join(_key(name, colour) for name, colour in _RESULT_COLOURS.items())


def stack(results: Mapping[str, int]) -> str:
    """One bar, divided by the share of each result."""
    parts = (
        f"<i style='flex:{results.get(name, 0)};background:{c}'></i>"
        for name, c in _RESULT_COLOURS.items()
    )
    return f"<div class=bar>{''.join(parts)}</div>"


def bars(counts: Sequence[tuple[str, int]]) -> str:
    """A table with a bar for each name; empty text if there are no names."""
    most = max((count for _, count in counts), default=0)
    bar = "<div class=bar><i style='width:{:.0%};background:" + _LINES[0] + "'></i></div>"
    rows = [[escape(name), count, bar.format(count / most)] for name, count in counts]
    return table(["", "episodes", ""], rows) if rows else ""


def grid(
    title: str, down: Sequence[str], across: Sequence[str], counts: Mapping[tuple[str, str], int]
) -> str:
    """Counts of each pair, with the pairs that have none named."""
    rows = [
        [
            escape(a),
            *(counts.get((a, b)) or "<span class=empty>&nbsp;0&nbsp;</span>" for b in across),
        ]
        for a in down
    ]
    empty = [f"{a} with {b}" for a in down for b in across if not counts.get((a, b))]
    said = f"Missing: {'; '.join(empty)}." if empty else "Every pair is covered."
    body = table(["", *map(escape, across)], rows)
    return f"<figure><h3>{escape(title)}</h3>{body}<p>{escape(said)}</p></figure>"


def _plot(title: str, marks: str, left: str, right: str, top: str, under: str = "") -> str:
    axis = f"<path d='M0 0V{_HEIGHT}H{_WIDTH}' fill=none stroke=#c5ccd6 />"
    axis += f"<text x=4 y=8>{top}</text><text y={_HEIGHT + 14}>{left}</text>"
    axis += f"<text x={_WIDTH} y={_HEIGHT + 14} text-anchor=end>{right}</text>"
    svg = f"<svg width={_WIDTH} height={_HEIGHT + 18}>{marks}{axis}</svg>"
    return f"<figure><h3>{escape(title)}</h3>{svg}<p>{under}</p></figure>"


def histogram(title: str, values: Sequence[float], unit: str) -> str:
    """A histogram from zero to the largest value."""
    top = max(*values, 1e-3) * 1.05
    counts, _ = np.histogram(values, 26, (0, top))
    heights = counts / counts.max() * (_HEIGHT - 14)
    marks = "".join(
        f"<rect x={10 * n + 1} y={_HEIGHT - h:.1f} width=9 height={h:.1f} fill={_LINES[0]} />"
        for n, h in enumerate(heights)
    )
    under = f"median {np.median(values):.1f} {unit}"
    return _plot(title, marks, "0", f"{top:.0f} {unit}", f"{counts.max()} episodes", under)


def bands(title: str, groups: Mapping[str, Sequence[Floats]], unit: str) -> str:
    """A plot of each group's median curve, with its interquartile range as a band."""
    quartiles = {
        name: np.percentile(own, (25, 50, 75), axis=0) for name, own in sorted(groups.items())
    }
    top = max(float(max(q.max() for q in quartiles.values())), 1.0) * 1.15
    marks = under = ""
    for place, (name, curves) in enumerate(quartiles.items()):
        colour = _LINES[{"real": 0, "sim": 1}.get(name, 2 + place % 2)]
        xs = np.linspace(0, _WIDTH, curves.shape[1])
        low, middle, high = (
            [f"{x:.0f},{_HEIGHT * (1 - y / top):.1f}" for x, y in zip(xs, curve, strict=True)]
            for curve in curves
        )
        marks += f"<polygon points='{' '.join(low + high[::-1])}' fill={colour} opacity=.18 />"
        marks += (
            f"<polyline points='{' '.join(middle)}' fill=none stroke={colour} stroke-width=2 />"
        )
        under += _key(f"{name} ({len(groups[name])})", colour)
    return _plot(title, marks, "start", "end", f"{top:.1f} {unit}", under)
