"""The map of each tensor, and the passes that each job makes over them.

A map's symbol and layout are those that it would have in DRAM, even if it stays on chip.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from cnna.compiler.layout import View, new_map
from cnna.compiler.lowering import Site
from cnna.compiler.passes import Pass, with_taps
from cnna.compiler.schedule import Job, Schedule
from cnna.errors import CnnaError
from cnna.graph import Graph
from cnna.hardware.config import Config
from cnna.hardware.symbols import Symbol
from cnna.integers import ceil_div


class JobMaps(NamedTuple):
    """`inputs` are those of `Job.maps_read`."""

    inputs: tuple[View, ...]
    folded: View | None
    target: View

    @property
    def symbols(self) -> list[Symbol]:
        """Of the maps that could stay on chip, which a folded input cannot."""
        return [view.symbol for view in (*self.inputs, self.target)]


class Maps:
    def __init__(self, graph: Graph, plan: Schedule, config: Config, batch: int) -> None:
        if graph.format.bits > config.word_bits:
            raise CnnaError(
                f"the network is in {graph.format}, but the core's words have {config.word_bits} "
                "bits. Export it in a narrower format, or use a 16-bit core."
            )
        self.config, self.batch = config, batch
        self._graph, self._aliases = graph, plan.aliases
        self._home = cache(self._new_home)
        self.view, self.of_job = cache(self._view), cache(self._of_job)
        self.passes = cache(self._passes)

    def whole(self, name: str) -> View:
        """The map that this tensor lies in, which has more planes if it is a concatenation."""
        return self._home(self._aliases.home(name)[0])

    def _new_home(self, name: str) -> View:
        tensor = self._graph.tensors[name]
        return new_map(name, tensor.shape, self.config, self.batch, tensor.format.bits)

    def _view(self, name: str) -> View:
        tensor, lanes = self._graph.tensors[name], self.config.in_lanes
        home, plane = self._aliases.home(name)
        view = self._home(home).some_planes(plane, ceil_div(tensor.shape[0], lanes))
        return view.padded_with(tensor.channel_zero_points, lanes)

    def _of_job(self, job: Job) -> JobMaps:
        folded = None
        if job.fold:
            name = job.layer.inputs[0]
            shape = job.fold.folded_shape(self._graph.tensors[name].shape[0])
            bits = self._graph.format.bits
            folded = new_map(f"{name}.folded", shape, self.config, self.batch, bits)
        return JobMaps(tuple(map(self.view, job.maps_read)), folded, self.view(job.output))

    def _passes(self, job: Job, banded: bool) -> list[Pass]:
        inputs, folded, target = self.of_job(job)
        sources = (folded, *inputs) if folded else inputs
        site = Site(self.config, self.batch, sources, target, job.pool_size, job.fold, banded)
        return [with_taps(one, self.config) for one in job.lowering.passes(site)]
