"""What a benchmark measured."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from cnna.render import html
from cnna.report import display, plot
from cnna.report.readings import Reading
from cnna.report.run import Report

_FROM_THE_REPORT = (
    *("macs", "cycles", "clock_mhz", "multipliers", "config", "paging", "layers"),
    "soft_errors",
)


@dataclass(frozen=True, repr=False)
class Benchmark:
    """The speed and the power that `Accelerator.benchmark` measured.

    Every figure of power is None unless it was measured. A notebook shows a table and a plot.

    Attributes:
        source: The backend that ran: `"board"`, `"rtl"`, `"csim"` or `"ref"`.
        batch: How many samples the core took at once.
        samples: How many samples were streamed.
        seconds: How long the stream took.
        latency_s: The mean time of a batch that runs alone, over its number of samples.
        percentiles_s: The `p50`, `p90`, `p99` and `max` of that time.
        host_s: All of the host's time for a sample, whether or not it overlaps the core's.
        fps: Samples a second in the stream. On a board that is more than 1 / `latency_s`.
        gops: Billions of operations a second in the stream, with two for a multiply-accumulate.
        report: What a sample of the last batch cost, layer by layer.
        power_w: The mean power during the stream.
        idle_w: The mean power of the idle board, before the stream.
        energy_j: The energy of the whole stream. Idle power is not taken off.
        joules_per_sample: That energy for one sample.
        gops_per_w: `gops` over `power_w`.
        rails: The names of the supplies whose power was added up.
        power_scope: What those supplies cover, in words.
        readings: How often the meter was read.
        failed_readings: How many of those readings gave no value.
        notes: Why a figure or a file is missing.
        log: The path of the CSV log, if one was written.
        plot: The path of the PNG plot, if one was written.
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
        """The figures as plain values, with the keys of `cnna bench --json`."""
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
