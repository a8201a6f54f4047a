"""What a network would cost on a core that nobody has built or simulated."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from cnna.compiler import Compilation
from cnna.compiler.estimate import LayerEstimate, estimate_layers
from cnna.graph import Graph
from cnna.hardware.boards import Board
from cnna.hardware.config import Config
from cnna.hardware.resources import Synthesis, available
from cnna.report.run import LayerReport, Report


@dataclass(frozen=True)
class Estimate:
    report: Report
    resources: Synthesis
    board: Board

    @property
    def lacking(self) -> dict[str, float]:
        return self.resources.lacking(self.board.chip)

    def as_dict(self) -> dict[str, Any]:
        return {
            **self.report.as_dict(),
            "board": self.board.name,
            **self.resources.total,
            "fits": not self.lacking,
            "lacking": self.lacking,
            "available": available(self.board.chip),
            "units": self.resources.units,
        }


def estimate_report(graph: Graph, config: Config, batch: int = 1) -> Report:
    """In the form of a run's report, in which each layer also says what bounds it."""
    compilation = Compilation(graph, config, batch=batch)
    estimates = estimate_layers(compilation)

    def timed(layer: LayerReport) -> LayerReport:
        found = estimates.get(layer.name, LayerEstimate())
        return replace(
            layer,
            cycles=round(found.cycles / batch),
            dram_bytes=round(found.dram_bytes / batch),
            fused_into=found.fused_into,
            bound=found.bound,
        )

    layers = tuple(map(timed, Report.untimed("estimate", graph, config).layers))
    return Report("estimate", config, layers, timed=True, starts=compilation.schedule.starts)
