"""What a benchmark measured."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from cnna.render import html
from cnna.report import display, plot
from cnna.report.readings import Reading
from cnna.report.run import Report

_FROM_THE_REPORT = ("macs", "cycles", "clock_mhz", "multipliers", "config", "paging", "layers")


@dataclass(frozen=True, repr=False)
class Benchmark:
    """Times are for one sample. Every figure of power is None unless it was measured.

    `latency_s` is that of a batch that runs alone, and `fps` that of a stream, so on a board `fps`
    is more than 1 / `latency_s`. `report` has the layers of the last batch.
    """

    source: str
    batch: int
    samples: int
    seconds: float
    latency_s: float
    percentiles_s: dict[str, float]
    host_s: float
    fps: float
    gops: float
    report: Report
    power_w: float | None = None
    idle_w: float | None = None
    energy_j: float | None = None
    joules_per_sample: float | None = None
    gops_per_w: float | None = None
    rails: list[str] | None = None
    power_scope: str | None = None
    readings: int = 0
    failed_readings: int = 0
    notes: list[str] = field(default_factory=list)
    log: str | None = None
    plot: str | None = None
    _trace: Sequence[Reading] = ()
    _latencies: Sequence[float] = ()

    def as_dict(self) -> dict[str, Any]:
        names = [each.name for each in fields(self)]
        own = {name: getattr(self, name) for name in names if name[0] != "_" and name != "report"}
        report = self.report.as_dict()
        return own | {key: report[key] for key in _FROM_THE_REPORT}

    def __repr__(self) -> str:
        rows = [f"{name}: {value}" for name, value in display.benchmark_table(self).rows]
        return "\n".join([*rows, *display.benchmark_notes(self)])

    def _png(self) -> bytes:
        return plot.png(self, self._trace, self._latencies)

    def _repr_html_(self) -> str:
        picture = self._png() if plot.can_plot() else None
        return html.notebook(display.benchmark_table(self), display.benchmark_notes(self), picture)
