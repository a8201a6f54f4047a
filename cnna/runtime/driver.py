"""The one driver: it puts a program in a device's memory and runs samples through it."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import NoReturn

import numpy as np

from cnna.compiler import Compilation, Program
from cnna.compiler.partition import OnHost
from cnna.compiler.program import Fetch, Run
from cnna.errors import CheckError
from cnna.graph import Graph, reference
from cnna.hardware import capabilities, isa
from cnna.hardware.capabilities import Capability
from cnna.hardware.config import Config
from cnna.hardware.registers import Register
from cnna.runtime import control
from cnna.runtime.counters import Counters, unfinished_layer
from cnna.runtime.devices import CoreGone, Device
from cnna.runtime.image import Image

_DEADLINE_FACTOR = 20  # times the estimate
_SPARE_CYCLES = 1_000_000  # and this many more

Values = dict[str, np.ndarray]
Callback = Callable[[], None] | None


@dataclass
class Times:
    """Seconds of the host's own time."""

    waiting: float = 0.0
    copying_pages: float = 0.0


@dataclass
class _Batch:
    values: Values
    samples: int
    staged: Sequence[np.ndarray] = ()  # the first run's uploads, if they were made ahead


class Driver:
    """`config` gives the clock and the DRAM's figures; the core reports all the rest.

    A run may take `spare_cycles` beyond a multiple of its estimate. `reset` is the last resort for
    a core that does not stop. `counters` and `times` add up until they are cleared or replaced.
    """

    def __init__(
        self,
        device: Device,
        config: Config,
        *,
        spare_cycles: int = _SPARE_CYCLES,
        reset: Callback = None,
    ) -> None:
        identity = control.identify(device)
        self.device = device
        circuit = {key: identity[key] for key in isa.CIRCUIT_KEYS}
        if circuit["pairing"] or circuit["word_bits"] > 8:
            circuit["products_per_dsp"] = 1  # the core does not report it, and has no other choice
        self.capabilities = capabilities.reported(identity["capabilities"])
        self.config = replace(config, **circuit, gating=int(Capability.GATING in self.capabilities))
        self.counters, self.times = Counters(), Times()
        self._spare_cycles, self._reset = spare_cycles, reset
        self._deadline = spare_cycles
        self._image: Image | None = None
        self._on_core = range(0)  # the positions from the first run to the last

    @property
    def has_counters(self) -> bool:
        return Capability.COUNTERS in self.capabilities

    @property
    def image(self) -> Image:
        assert self._image is not None, "nothing is loaded"
        return self._image

    @property
    def program(self) -> Program:
        return self.image.program

    def compilation(self, graph: Graph, *, batch: int = 1, keep_all: bool = False) -> Compilation:
        """For this very core."""
        return Compilation(
            graph, self.config, capabilities=self.capabilities, batch=batch, keep_all=keep_all
        )

    def load(self, graph: Graph, *, batch: int = 1, keep_all: bool = False) -> None:
        self.install(self.compilation(graph, batch=batch, keep_all=keep_all).program)

    def install(self, program: Program) -> None:
        self.unload()
        self._image = Image(self.device, program)
        runs = [n for n, stage in enumerate(program.stages) if isinstance(stage, Run)]
        self._on_core = range(runs[0], runs[-1] + 1) if runs else range(0)
        self._deadline = program.estimated_cycles * _DEADLINE_FACTOR + self._spare_cycles

    def unload(self) -> None:
        image, self._image, self.counters = self._image, None, Counters()
        if image:
            try:
                with suppress(CoreGone):
                    self._halt()
            finally:
                image.free()

    def infer(self, feeds: Mapping[str, np.ndarray], progress: Callback = None) -> Values:
        """Every tensor that reaches the host, for at most one batch of samples.

        `progress` is called now and then while the core works.
        """
        results: list[Values] = []
        self.stream([feeds], results.append, progress)
        return results[0]

    def stream(
        self,
        batches: Iterable[Mapping[str, np.ndarray]],
        deliver: Callable[[Values], None],
        progress: Callback = None,
    ) -> None:
        """`infer` for each batch. While the core works on one, the host ends the one before,
        and takes and prepares the one after."""
        prepared = map(self._prepare, batches)
        waiting = deque(islice(prepared, 1))
        done: deque[_Batch] = deque()

        def deliver_done() -> None:
            while done:
                batch = done.popleft()
                self._on_host(self.program.stages[self._on_core.stop :], batch)
                deliver(batch.values)

        def other_batches() -> None:
            deliver_done()
            if not waiting:
                waiting.extend(map(self._stage, islice(prepared, 1)))

        self._halt()
        while waiting:
            batch = waiting.popleft()
            self._work(batch, other_batches, progress)
            other_batches()  # for a program that never starts the core
            done.append(batch)
        deliver_done()

    def _prepare(self, feeds: Mapping[str, np.ndarray]) -> _Batch:
        batch = _Batch(dict(feeds), len(next(iter(feeds.values()))))
        self._on_host(self.program.stages[: self._on_core.start], batch)
        return batch

    def _stage(self, batch: _Batch) -> _Batch:
        if self._on_core and isinstance(run := self.program.stages[self._on_core.start], Run):
            batch.staged = self.image.staged(run, batch.values)
        return batch

    def _on_host(self, stages: Sequence[Run | OnHost], batch: _Batch) -> None:
        for stage in stages:
            assert isinstance(stage, OnHost)
            layer, graph = stage.layer, self.program.graph
            batch.values[layer.output] = reference.run_layer(graph, layer, batch.values)

    def _work(self, batch: _Batch, chores: Callable[[], None], progress: Callback) -> None:
        """The stages from the first run to the last."""
        image, fetches = self.image, deque(self.program.fetches)

        def meanwhile() -> None:
            chores()
            while fetches and fetches[0].after < position and not control.is_idle(self.device):
                self._fetch(fetches.popleft())

        for position in self._on_core:
            run = self.program.stages[position]
            if not isinstance(run, Run):
                self._on_host([run], batch)
                continue
            image.write(run, batch.values, batch.staged)
            batch.staged = ()
            while fetches and fetches[0].before <= position:
                self._fetch(fetches.popleft())
            if len(run.code):
                self._start(run, image.code[position], meanwhile, progress)
            batch.values.update(image.read(run, batch.samples))

    def _fetch(self, fetch: Fetch) -> None:
        started = time.perf_counter()
        self.image.fetch(fetch)
        self.times.copying_pages += time.perf_counter() - started

    def _start(
        self, run: Run, code: control.Code, meanwhile: Callable[[], None], progress: Callback
    ) -> None:
        waiting_since = 0.0

        def before_waiting() -> None:
            nonlocal waiting_since
            meanwhile()
            waiting_since = time.perf_counter()

        if self.has_counters:
            self.image.clear_log(run)
        try:
            control.execute(self.device, code, self._deadline, progress, before_waiting)
        except control.Stuck as error:
            self._give_up(error)
        except CheckError as error:
            raise CheckError(f"{error}{self._how_far(run)}") from None
        self.times.waiting += time.perf_counter() - waiting_since
        if self.has_counters:
            self.counters.add(run, self.image.log(run), self.device.read(Register.CYCLES))

    def _how_far(self, run: Run) -> str:
        layer = unfinished_layer(run, self.image.log(run)) if self.has_counters else None
        if layer is None:
            return ""
        return f" It was in the layer {layer!r}, {self.device.read(Register.CYCLES):,} cycles in."

    def _halt(self) -> None:
        """A second Ctrl-C, or another program, may have left the core running."""
        try:
            if not control.is_idle(self.device):
                control.stop(self.device, self._deadline)
        except control.Stuck as error:
            self._give_up(error)

    def _give_up(self, error: control.Stuck) -> NoReturn:
        if self._reset is None:
            raise error
        self._reset()
        raise CheckError(f"{error} The bitstream was loaded again, for the next run.") from None
