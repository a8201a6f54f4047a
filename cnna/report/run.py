"""What a run cost, layer by layer and per sample."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from cnna.compiler import Compilation, Program
from cnna.compiler.partition import Partition
from cnna.graph import Graph
from cnna.hardware.config import Config
from cnna.render import html
from cnna.report import display

_WAITS = ("activations", "weights", "accumulators")


@dataclass(frozen=True)
class Paging:
    """What it costs, for each batch, that the weights do not all fit. Only a board times copies."""

    pool_bytes: int
    used_bytes: int
    needed_bytes: int  # with every weight in the pool
    copied_bytes: int
    starts: int
    mend: str
    copy_s: float | None = None


@dataclass(frozen=True)
class LayerReport:
    """Timing is None where nothing was timed. `waits` is the array's idle cycles, by cause.

    Only an estimate has `bound`, the unit that the layer keeps busiest.
    """

    name: str
    op: str
    on: str
    macs: int
    cycles: int | None = None
    dram_bytes: int | None = None
    fused_into: str | None = None
    waits: dict[str, int] | None = None
    bound: str | None = None


@dataclass(frozen=True, repr=False)
class Report:
    """What one sample cost. Print it for a summary; a notebook shows each layer too.

    A figure is None where the backend does not measure it.

    Attributes:
        source: Where the figures come from, such as `"rtl"` or `"board"`.
        cycles: The core's own count of its bus clock. A core from Vitis HLS has no counter.
        latency_s: Those cycles as a time, which leaves out the host's.
        elapsed_s: On a board, the time by the host's clock, with the host's work and paging.
        macs: The multiply-accumulates of the convolutions and dense layers.
        gops: Billions of operations a second during `latency_s`, with two for each of the `macs`.
        share_of_peak: The fraction of the multipliers' cycles that did useful work.
        dram_bytes: The traffic between the core and the DRAM.
        starts: How often the core is started for one batch, with the weights resident.
        input_saturated: The fraction of the input values that were clipped. If the network starts
            with layers on the host, it counts their results.
        soft_errors: On a protected core, how often a batch has failed and been run again since the
            network was loaded.
        paging: What it cost that the weights did not all fit, or None if they did.
        config: The core's settings.
        layers: Each layer's `name`, `op`, `macs`, `cycles` and `dram_bytes`, and where it ran `on`.
    """

    source: str
    config: Config
    layers: tuple[LayerReport, ...]
    timed: bool
    elapsed_s: float | None = None
    paging: Paging | None = None
    starts: int | None = None
    input_saturated: float | None = None
    soft_errors: int | None = None

    @classmethod
    def untimed(cls, source: str, graph: Graph, config: Config) -> Report:
        """As the network would be divided for a new core."""
        plan = Compilation(graph, config)
        layers = _untimed_layers(graph, plan.partition)
        return cls(source, config, layers, timed=False, starts=plan.schedule.starts)

    @classmethod
    def without_counters(cls, source: str, program: Program) -> Report:
        layers = _untimed_layers(program.graph, program.partition)
        return cls(source, program.config, layers, timed=False, starts=program.starts)

    @classmethod
    def measured(
        cls,
        source: str,
        program: Program,
        counters: Mapping[str, Mapping[str, int]],
        batches: int,
        samples: int,
    ) -> Report:
        """`counters` are sums over all the batches."""
        steps = [step for run in program.runs for step in run.steps]
        fused_into = {step.layer: step.fused_into for step in steps}
        traffic: Counter[str] = Counter()
        for step in steps:  # paging cuts a layer into several
            traffic[step.layer] += step.dram_bytes

        def timed(layer: LayerReport) -> LayerReport:
            counts = counters.get(layer.name, {})
            return LayerReport(
                layer.name,
                layer.op,
                layer.on,
                layer.macs,
                cycles=round(counts.get("cycles", 0) / samples),
                dram_bytes=round(traffic[layer.name] * batches / samples),
                fused_into=fused_into.get(layer.name),
                waits={cause: round(counts.get(f"wait_{cause}", 0) / samples) for cause in _WAITS},
            )

        untimed = cls.without_counters(source, program)
        return replace(untimed, layers=tuple(map(timed, untimed.layers)), timed=True)

    @property
    def macs(self) -> int:
        return sum(layer.macs for layer in self.layers)

    @property
    def cycles(self) -> int | None:
        return sum(layer.cycles or 0 for layer in self.layers) if self.timed else None

    @property
    def latency_s(self) -> float | None:
        return None if self.cycles is None else self.cycles / (self.config.clock_mhz * 1e6)

    @property
    def gops(self) -> float | None:
        return 2 * self.macs / self.latency_s / 1e9 if self.latency_s else None

    @property
    def dram_bytes(self) -> int | None:
        return sum(layer.dram_bytes or 0 for layer in self.layers) if self.timed else None

    @property
    def share_of_peak(self) -> float | None:
        return self.share(self)

    def share(self, part: LayerReport | Report) -> float | None:
        """The share of the array's peak that a layer, or the whole, reached."""
        return part.macs / (part.cycles * self.config.multipliers) if part.cycles else None

    def as_dict(self) -> dict[str, Any]:
        """The figures as plain values, with the keys of `cnna run --json`."""
        of_a_run = {"input_saturated": self.input_saturated, "soft_errors": self.soft_errors}
        return {
            "source": self.source,
            "macs": self.macs,
            "cycles": self.cycles,
            "latency_s": self.latency_s,
            "clock_mhz": self.config.clock_mhz,
            "multipliers": self.config.multipliers,
            "share_of_peak": self.share_of_peak,
            "gops": self.gops,
            "dram_bytes": self.dram_bytes,
            "starts": self.starts,
            **({} if self.source == "estimate" else of_a_run),
            "elapsed_s": self.elapsed_s,
            "paging": self.paging and asdict(self.paging),
            "config": asdict(self.config),
            "layers": list(map(self._layer_as_dict, self.layers)),
        }

    def _layer_as_dict(self, layer: LayerReport) -> dict[str, Any]:
        fields = {**asdict(layer), "share_of_peak": self.share(layer)}
        if self.source != "estimate":
            del fields["bound"]
        return fields

    def __repr__(self) -> str:
        return "\n".join(display.report_notes(self))

    def _repr_html_(self) -> str:
        return html.notebook(display.report_table(self), display.report_notes(self))


def _untimed_layers(graph: Graph, partition: Partition) -> tuple[LayerReport, ...]:
    return tuple(
        LayerReport(
            layer.name,
            layer.op,
            "accelerator" if partition.on_core(layer) else "host",
            graph.macs(layer),
        )
        for layer in graph.layers
    )
