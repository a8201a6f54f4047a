"""Scatter plots on logarithmic axes, and bar charts, as SVG with no script and no link."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from cnna.render.tables import printable

_WIDTH, _HEIGHT = 900, 470
_ROOM = 1.15  # the factor by which an axis passes its data at either end
_SPOTS = 300  # places along an axis that can be told apart
_TEXTS = ("label", "major_label", "title", "legend", "value_label")


@dataclass(frozen=True)
class Dot:
    """`tip` shows when the pointer rests on it, and `label` stands beside it."""

    x: float
    y: float
    tip: str = ""
    radius: float = 0
    label: str = ""


@dataclass(frozen=True)
class Series:
    """`colour` is CSS, and `dot_style` more of it for each dot. The legend has those with names."""

    name: str | None
    colour: str
    dots: Sequence[Dot]
    joined: bool = False
    dot_style: str = ""


@dataclass(frozen=True)
class Bars:
    """Each of the `values` is a bar's height, and the lower and upper end of its interval."""

    name: str
    colour: str
    values: Sequence[tuple[float, float, float]]


def span(values: Iterable[float]) -> tuple[float, float]:
    """The ends of a logarithmic axis for these values."""
    positive = [value for value in values if value > 0] or [1]
    return min(positive) / _ROOM, max(positive) * _ROOM


def scatter(name: str, x_title: str, y_title: str, series: Sequence[Series]) -> str:
    """`name` tells a page's charts apart. The page defines the colours --ink, --soft and --rule."""
    import pygal
    from pygal.style import Style

    series = [each for each in series if each.dots]
    xs = span(dot.x for each in series for dot in each.dots)
    ys = span(dot.y for each in series for dot in each.dots)
    chart = pygal.XY(
        width=_WIDTH,
        height=_HEIGHT,
        x_title=x_title,
        y_title=y_title,
        xrange=xs,
        range=ys,
        logarithmic=True,
        x_labels=_ticks(*xs),
        y_labels=_ticks(*ys),
        x_value_formatter="{:,g}".format,
        value_formatter="{:,g}".format,
        show_x_guides=True,
        print_labels=True,
        legend_at_bottom=True,
        legend_at_bottom_columns=4,
        truncate_legend=-1,
        truncate_label=-1,
        js=[],
        style=Style(
            colors=[each.colour for each in series] or ["none"],
            value_colors=["var(--ink)"] * len(series),
            background="none",
            plot_background="none",
            foreground="var(--soft)",
            foreground_strong="var(--soft)",
            foreground_subtle="var(--rule)",
            guide_stroke_color="var(--rule)",
            major_guide_stroke_color="var(--rule)",
            font_family="inherit",
            opacity=1,
            **{f"{text}_font_size": 13 for text in _TEXTS},
        ),
    )
    for each in series:
        chart.add(each.name, _values(each, xs, ys), stroke=each.joined)
    return _svg(chart, name)


def bars(name: str, y_title: str, groups: Sequence[str], series: Sequence[Bars]) -> str:
    """A picture that stands alone, on white. Each of the `groups` has a bar of each series."""
    import pygal
    from pygal.style import Style

    chart = pygal.Bar(
        width=_WIDTH,
        height=_HEIGHT,
        y_title=y_title,
        x_labels=list(groups),
        range=(0, max(high for each in series for _, _, high in each.values) or 1),
        legend_at_bottom=True,
        legend_at_bottom_columns=len(series),
        truncate_label=-1,
        js=[],
        style=Style(
            colors=[each.colour for each in series],
            background="white",
            plot_background="white",
            font_family="sans-serif",
            opacity=0.8,
            **{f"{text}_font_size": 13 for text in _TEXTS},
        ),
    )
    for each in series:
        values = [{"value": v, "ci": {"low": low, "high": high}} for v, low, high in each.values]
        chart.add(each.name, values)
    return _svg(chart, name)


def _svg(chart: Any, name: str) -> str:
    import pygal

    chart.uuid = name  # or the same results would give another page each time
    svg = chart.render_tree()
    # The comments hold today's date, and the rest serves pygal's script.
    for parent in list(svg.iter()):
        parent[:] = [
            n for n in parent if isinstance(n.tag, str) and n.tag not in ("script", "desc")
        ]
    svg.remove(svg.find("title"))
    return str(pygal.etree.etree.tostring(svg, encoding="unicode"))


def _ticks(low: float, high: float) -> list[float] | None:
    """pygal's own crowd each other on an axis of more than one decade."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    digits = (1, 1.5, 2, 3, 5, 7) if high / low < 30 else (1, 2, 5) if high / low < 3000 else (1,)
    ticks = [digit * 10.0**power for power in powers for digit in digits]
    return [tick for tick in ticks if low <= tick <= high] if high / low > 3 else None


def _values(series: Series, xs: Sequence[float], ys: Sequence[float]) -> list[dict[str, Any]]:
    """A dot that would lie on an earlier one is left out, which bounds the page's size."""
    spots: dict[tuple[int, ...], dict[str, Any]] = {}
    for dot in series.dots:
        place = max(dot.x, xs[0]), max(dot.y, ys[0])  # zero has no logarithm
        spot = tuple(
            round(_SPOTS * math.log(value / low, high / low))
            for value, (low, high) in zip(place, (xs, ys), strict=True)
        )
        tip = "\n".join(map(printable, dot.tip.split("\n")))
        node = {"r": dot.radius, "style": series.dot_style}
        spots.setdefault(spot, {"value": place, "tooltip": tip, "label": dot.label, "node": node})
    return list(spots.values())
