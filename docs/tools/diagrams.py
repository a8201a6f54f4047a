"""The manual's drawings, which show no measurement."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Rectangle

BLUE, GREY, INK = "#1667b1", "#b5b5b5", "#333333"
_PALE_BLUE, _PALE_GREY, _PALE_GOLD = "#dcebf9", "#eeeeee", "#fdeec6"
_BAND_COLOURS = (BLUE, "#d9822b", "#2e8b57")


class _Sheet:
    """Boxes and arrows, placed in inches."""

    def __init__(self, width: float, height: float) -> None:
        self.figure = Figure(figsize=(width, height))
        self.axes: Any = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
        self.axes.set_axis_off()

    def text(self, x: float, y: float, text: str, size: float = 9, **style: Any) -> None:
        self.axes.text(x, y, text, size=size, **{"ha": "center", "va": "center", **style})

    def box(
        self, x: float, y: float, size: tuple[float, float], title: str, note: str, colour: str
    ) -> None:
        corner = x - size[0] / 2, y - size[1] / 2
        shape = "round,pad=0,rounding_size=0.06"
        self.axes.add_patch(FancyBboxPatch(corner, *size, shape, fc=colour, ec=INK, lw=0.8))
        self.text(x, y + 0.11 * bool(note), title, 9.5, weight="bold")
        self.text(x, y - 0.12, note, 8)

    def arrow(self, *corners: tuple[float, float]) -> None:
        self.axes.plot(*zip(*corners[:-1], strict=True), color=INK, lw=1)
        head = {"arrowstyle": "-|>", "color": INK, "lw": 1, "shrinkA": 0, "shrinkB": 0}
        self.axes.annotate("", corners[-1], corners[-2], arrowprops=head)


def flow() -> Figure:
    sheet, size = _Sheet(8, 2.05), (1.75, 0.62)
    for y, source, command, result in (
        (1.55, ("your model", "PyTorch, Keras or TFLite"), "export", ("net.cnna", "fixed point")),
        (0.5, ("your board", "such as ultra96v2"), "build", ("overlay", "built once, in Vivado")),
    ):
        sheet.box(1, y, size, *source, _PALE_GREY)
        sheet.arrow((1.875, y), (3.125, y))
        sheet.text(2.5, y + 0.15, f"cnna {command}", family="monospace")
        sheet.box(4, y, size, *result, _PALE_GOLD)
        sheet.arrow((4.875, y), (6.125, y))
    sheet.arrow((4.875, 1.4), (6.125, 0.68))
    sheet.text(5.5, 1.7, "cnna run", family="monospace")
    sheet.box(7, 1.55, size, "on a PC", "NumPy, or a simulator", _PALE_BLUE)
    sheet.box(7, 0.5, size, "on the FPGA", "the same answers", _PALE_BLUE)
    return sheet.figure


def core() -> Figure:
    sheet, size = _Sheet(9, 4.3), (1.3, 0.62)
    top, middle, low = 3.8, 2.6, 1.45
    for x, y, title, note, colour in (
        (1.3, middle, "activations", "two slots", _PALE_GOLD),
        (2.9, middle, "sequencer", "windows, padding", _PALE_BLUE),
        (4.5, middle, "array", "DSP slices", _PALE_BLUE),
        (6.1, middle, "accumulators", "two slots", _PALE_GOLD),
        (7.7, middle, "drain", "rescale, gate, pool", _PALE_BLUE),
        (1.3, low, "load", "pixel reader", _PALE_BLUE),
        (2.9, low, "fetch", "a queue for each unit", _PALE_BLUE),
        (4.5, low, "weight loader", "unpacks 4 or 8 bits", _PALE_BLUE),
        (7.7, low, "store", "", _PALE_BLUE),
    ):
        sheet.box(x, y, size, title, note, colour)
    sheet.box(4.5, top, (3.2, 0.62), "scratchpad", "feature maps that stay on chip", _PALE_GOLD)
    sheet.box(4.5, 0.3, (8.6, 0.42), "DRAM, through the AXI ports", "", _PALE_GREY)
    for x in (1.3, 2.9, 4.5, 6.1):
        sheet.arrow((x + 0.65, middle), (x + 0.95, middle))
    for x, port in ((1.3, "feature maps"), (2.9, "program"), (4.5, "weights")):
        sheet.arrow((x, 0.51), (x, low - 0.31))
        sheet.text(x + 0.07, 0.8, port, 8, ha="left")
    for x in (1.3, 4.5):
        sheet.arrow((x, low + 0.31), (x, middle - 0.31))
    sheet.arrow((7.7, middle - 0.31), (7.7, low + 0.31))
    sheet.arrow((7.7, low - 0.31), (7.7, 0.51))
    sheet.text(7.77, 0.8, "results", 8, ha="left")
    sheet.arrow((6.1, 0.51), (6.1, 1.95), (7.3, 1.95), (7.3, middle - 0.31))
    sheet.text(6.17, 0.83, "biases, scales\nand residuals", 8, ha="left")
    sheet.arrow((8.1, middle + 0.31), (8.1, top + 0.15), (6.1, top + 0.15))
    sheet.text(7.1, top + 0.27, "results", 8)
    sheet.arrow((6.1, top - 0.15), (7.4, top - 0.15), (7.4, middle + 0.31))
    sheet.text(6.75, top - 0.28, "residuals", 8)
    sheet.arrow((2.9, top), (1.3, top), (1.3, middle + 0.31))
    sheet.text(2.1, top + 0.12, "the next layer's input", 8)
    return sheet.figure


def bands() -> Figure:
    """The 3x3 layer stays a row behind, since it needs the row below the one that it makes."""
    sheet, row, top = _Sheet(8, 3.9), 0.1, 3.3
    layers: Sequence[tuple[str, Sequence[int], str]] = (
        ("expand 1x1", (0, 8, 16, 24), "on chip: a ring of 10 rows\n(a band, and 2 for the 3x3)"),
        ("depthwise 3x3", (0, 7, 15, 23), "on chip: a ring of 8 rows"),
        ("project 1x1", (0, 7, 15, 23), "stored in DRAM"),
    )
    for place, (name, edges, home) in enumerate(layers):
        x = 1.35 + 2.65 * place
        sheet.text(x, top + 0.3, name, 10, weight="bold")
        sheet.text(x, 0.52, home, va="top")
        sheet.axes.add_patch(Rectangle((x - 0.95, top), 1.9, -26 * row, fc=_PALE_GREY))
        for band, (first, end) in enumerate(pairwise(edges)):
            corner, y = (x - 0.95, top - first * row), top - (first + end) / 2 * row
            colour = _BAND_COLOURS[band]
            sheet.axes.add_patch(Rectangle(corner, 1.9, (first - end) * row, fc=colour, ec="white"))
            step = f"step {len(layers) * band + place + 1}: rows {first} to {end - 1}"
            sheet.text(x, y, step, color="white", weight="bold")
            if place:
                sheet.arrow((x - 1.65, y), (x - 1, y))
    return sheet.figure


def power() -> Figure:
    figure = Figure(figsize=(8, 2.7), layout="constrained")
    axes = figure.subplots()
    singles = [(14 + step / 2, 1.55 if step % 2 else 1.9) for step in range(6)]
    steps = [(0, 1), (3, 1.75), (4, 2.1), *singles, (17, 1.55)]
    axes.step(*zip(*steps, strict=True), where="post", color=BLUE)
    for start, end, phase, gives in (
        (0, 3, "idle", "idle_w"),
        (3, 4, "warm-\nup", ""),
        (4, 14, "the stream, for --seconds", "fps, gops, power_w, gops_per_w"),
        (14, 17, "single batches", "latency_s, host_s"),
    ):
        axes.axvspan(start, end, color=_PALE_BLUE if gives else _PALE_GREY, ec="white")
        axes.text((start + end) / 2, 2.5, phase, ha="center", va="center", size=9.5, weight="bold")
        axes.text((start + end) / 2, 0.35, gives, ha="center", size=8.5, family="monospace")
    axes.set(xlim=(0, 17), ylim=(0, 2.8), xticks=[], yticks=[], xlabel="time", ylabel="power")
    axes.set_title("A schematic: no watts have been measured", loc="left", size=10)
    axes.spines[["top", "right"]].set_visible(False)
    return figure
