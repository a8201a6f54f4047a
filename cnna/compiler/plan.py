"""What a program and its estimate both start from: the order of work, and where the maps lie."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from cnna.compiler import passes
from cnna.compiler.memory import Aliases, Memory, place_maps
from cnna.compiler.passes import Pass
from cnna.compiler.program import Transfer
from cnna.compiler.schedule import Job, schedule
from cnna.errors import CnnaError
from cnna.hardware.config import Config
from cnna.network.graph import Graph
from cnna.network.layers import Conv, Host


class Plan:
    """Each of `stages` is the jobs of one start of the core, or a layer for the host.

    The host writes the tensors in `uploaded`, and reads those in `downloaded`.
    """

    def __init__(self, graph: Graph, config: Config, batch: int, *, keep_all: bool = False) -> None:
        if graph.format.bits > config.word_bits:
            raise CnnaError(
                f"the network is in {graph.format}, but the core's words have {config.word_bits} "
                "bits. Export it in a narrower format, or use a 16-bit core."
            )
        self.graph, self.config, self.batch = graph, config, batch
        order = schedule(graph, config)
        self.stages: list[list[Job] | Host] = []
        for on_core, items in groupby(order, lambda item: isinstance(item, Job)):
            if on_core:
                self.stages.append([job for job in items if isinstance(job, Job)])
            else:
                self.stages += [layer for layer in items if isinstance(layer, Host)]

        jobs = [job for job in order if isinstance(job, Job)]
        made = {job.output for job in jobs}
        wanted = {port.tensor for port in graph.outputs}
        wanted.update(name for layer in order if isinstance(layer, Host) for name in layer.inputs)
        self.downloaded = made if keep_all else made & wanted
        self.uploaded = {name for job in jobs for name in job.maps_read} - made

        self.memory = Memory(config, batch)
        self._aliases = Aliases(graph, config.in_lanes)
        self.views = place_maps(
            graph,
            [(*job.maps_read, job.output) for job in jobs],
            self.uploaded | self.downloaded,
            self._aliases,
            self.memory,
            config.in_lanes,
        )

    def is_free(self, job: Job) -> bool:
        """Whether the layout does the job, so that it needs no instructions."""
        return job.layer in self._aliases.free_layers

    def lower(self, job: Job) -> tuple[list[Pass], Transfer | None]:
        """The job's passes, and the upload of its folded input, which gets its memory here."""
        layer, inputs = job.layer, [self.views[name] for name in job.maps_read]
        folded = None
        if job.fold:
            assert isinstance(layer, Conv)
            weights = job.fold.weights(layer.weights)
            layer = replace(layer, weights=weights, window=job.fold.folded_window)
            shape = (weights.shape[1], *job.fold.folded_size)
            inputs.insert(0, self.memory.map(layer.inputs[0], shape, None))
            folded = Transfer(layer.inputs[0], inputs[0], job.fold)
        target, pool = self.views[job.output], job.pool_size
        lowered = passes.lower(layer, self.graph, inputs, target, pool, self.config, self.batch)
        return lowered, folded
