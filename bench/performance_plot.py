"""The picture of docs/performance.md: a panel for each network, and a bar for each core."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bench.performance_cases import BOARDS, PEERS, Case
from bench.performance_results import Results
from bench.performance_tables import BITS, latency, peer_time
from bench.runs import NETWORKS
from cnna.atomic import replacing

_OURS, _THEIRS = {"q2.6": "#1667b1", "q2.14": "#8fb9e0"}, "#b5b5b5"


class Bar(NamedTuple):
    label: str
    milliseconds: float
    figure: str
    colour: str


def plot(results: Results, path: Path) -> None:
    figure = Figure(figsize=(9, 7.6), layout="constrained")
    for axes, network in zip(figure.subplots(3, 2).flat, NETWORKS, strict=True):
        labels, times, figures, colours = zip(*_bars(results, network), strict=True)
        axes.bar_label(axes.barh(labels, times, color=colours), figures, padding=3, fontsize=8)
        axes.set_title(NETWORKS[network], loc="left", fontsize=10, fontweight="bold")
        axes.set(xlim=(0, 1.45 * max(times)), xticks=[])
        axes.tick_params(labelsize=8, length=0)
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    legend = [
        *(Patch(color=_OURS[fmt], label=f"cnna at {BITS[fmt]} bits, simulated") for fmt in BITS),
        Patch(color=_THEIRS, label="others, measured on a board"),
    ]
    figure.legend(handles=legend, loc="outside lower center", ncols=3, frameon=False)
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110, metadata={"Software": None})


def _bars(results: Results, network: str) -> Iterator[Bar]:
    for board, title in BOARDS.items():
        for case in (Case(network, board, fmt) for fmt in reversed(BITS)):
            run, label = results.runs[case], f"{title}, {BITS[case.fmt]} bits"
            yield Bar(label, run.milliseconds, latency(run), _OURS[case.fmt])
            for peer in (peer for peer in PEERS if peer.case == case):
                yield Bar(peer.name, peer.best, peer_time(peer.best), _THEIRS)
