"""The picture of docs/performance.md: a panel for each network, and a bar for each core."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cnna.atomic import replacing

_OURS, _THEIRS = "#1667b1", "#b5b5b5"


class Bar(NamedTuple):
    label: str
    milliseconds: float
    ours: bool


def plot(panels: Mapping[str, Sequence[Bar]], path: Path) -> None:
    figure = Figure(figsize=(9, 7.6), layout="constrained")
    for axes, (title, bars) in zip(figure.subplots(3, 2).flat, panels.items(), strict=True):
        labels, times, ours = zip(*bars, strict=True)
        drawn = axes.barh(labels, times, color=[_OURS if mine else _THEIRS for mine in ours])
        axes.bar_label(drawn, [milliseconds(time) for time in times], padding=3, fontsize=8)
        axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
        axes.set(xlim=(0, 1.25 * max(times)), xticks=[])
        axes.tick_params(labelsize=8, length=0)
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    legend = [
        Patch(color=_OURS, label="cnna, simulated"),
        Patch(color=_THEIRS, label="others, measured on a board"),
    ]
    figure.legend(handles=legend, loc="outside lower center", ncols=2, frameon=False)
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110, metadata={"Software": None})


def milliseconds(time: float) -> str:
    """With three significant digits or more."""
    return f"{time:,.{0 if time >= 100 else 1 if time >= 10 else 2}f} ms"
