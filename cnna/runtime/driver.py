"""The one driver: it puts a program in a device's memory and runs samples through it."""

from __future__ import annotations

import copy
import time
from collections import deque
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn
from weakref import WeakSet

import numpy as np

from cnna.compiler import Compilation, Program
from cnna.compiler.partition import OnHost
from cnna.compiler.program import Run
from cnna.errors import CheckError
from cnna.graph import Graph, reference
from cnna.hardware import capabilities, isa
from cnna.hardware.capabilities import Capability
from cnna.hardware.config import Config
from cnna.hardware.registers import Register
from cnna.runtime import control, pipeline
from cnna.runtime.counters import Counters, unfinished_layer
from cnna.runtime.devices import CoreGone, Device
from cnna.runtime.image import Downloads, Image

_DEADLINE_FACTOR = 20  # times the estimate
_SPARE_CYCLES = 1_000_000  # and this many more
ATTEMPTS = 3  # at one batch, on a protected core

Values = dict[str, np.ndarray]
Callback = Callable[[], None] | None


def deadline_cycles(program: Program, spare_cycles: int = _SPARE_CYCLES) -> int:
    return program.estimated_cycles * _DEADLINE_FACTOR + spare_cycles


@dataclass
class Times:
    """Seconds of the host's own time."""

    waiting: float = 0.0
    copying_pages: float = 0.0


@dataclass
class Batch:
    """Samples on their way through a program. What they cost is added to `counters` and `times`."""

    values: Values
    counters: Counters
    times: Times
    progress: Callback
    skipped: Container[str] = ()  # tensors after the last run that its owner does not want
    # If all of those are skipped, this picks from the last downloads in place of a copy of them.
    sift: Callable[[Values, Downloads, int], Any] | None = None
    sifted: Any = None
    of_frames: bool = False  # whether the input is pixels, for the program `on_frames`
    staged: Sequence[np.ndarray] = ()  # the first run's uploads, if they were made ahead
    done: bool = False  # whether the core has had all its runs
    error: Exception | None = None

    def __post_init__(self) -> None:
        self.samples = len(next(iter(self.values.values())))


@dataclass
class _Flight:
    """The batch for which the core was left running, and the rest of its work on `image`."""

    batch: Batch | None = None
    image: Image | None = None
    rest: Iterator[bool] = field(default_factory=lambda: iter(()))

    def clear(self) -> None:
        self.batch, self.image, self.rest = None, None, iter(())


class Driver:
    """`config` gives the clock and the DRAM's figures; the core reports all the rest.

    A run may take `spare_cycles` beyond a multiple of its estimate. `reset` is the last resort for
    a core that does not stop. `counters` add up until they are cleared or replaced.

    On a protected core a batch that fails is run again, and `soft_errors` counts those failures
    since the program was loaded.

    The core may be left running for one batch. Whoever needs it next ends that batch first, and
    its answer waits in the host's own memory.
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
        self.has_counters = Capability.COUNTERS in self.capabilities
        self.config = replace(
            config,
            **circuit,
            gating=int(Capability.GATING in self.capabilities),
            protection=capabilities.protection(identity["capabilities"]),
        )
        self.counters, self.soft_errors = Counters(), 0
        self._spare_cycles, self._reset = spare_cycles, reset
        self._deadline = spare_cycles
        self._image: Image | None = None
        self._on_core = range(0)  # the positions from the first run to the last
        self._longest = 0  # the position of the run that gives the host most time
        self._flight = _Flight()
        # Those of all programs on this core. A flipped address may have sent a write into any.
        self._images: WeakSet[Image] = WeakSet()
        self._suspects: WeakSet[Image] = WeakSet()

    def beside(self) -> Driver:
        """A driver for another program on the same core."""
        other = copy.copy(self)
        other._image, other.counters = None, Counters()
        return other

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
        self._image, self.soft_errors = Image(self.device, program), 0
        self._images.add(self._image)
        runs = {n: stage for n, stage in enumerate(program.stages) if isinstance(stage, Run)}
        self._on_core = range(min(runs), max(runs) + 1) if runs else range(0)
        self._longest = max(runs, key=lambda n: runs[n].estimated_cycles, default=0)
        self._deadline = deadline_cycles(program, self._spare_cycles)

    def unload(self) -> None:
        image, self._image, self.counters = self._image, None, Counters()
        if self._flight.image is image:
            self._flight.clear()
        try:
            self._settle()  # since no memory is freed while the core runs
            if image:
                with suppress(CoreGone):
                    self._halt()
        finally:
            if image:
                image.free()

    def infer(
        self, feeds: Mapping[str, np.ndarray], progress: Callback = None, *, of_frames: bool = False
    ) -> Values:
        """Every tensor that reaches the host, for at most one batch of samples.

        `progress` is called now and then while the core works.
        """
        batch = Batch(dict(feeds), self.counters, Times(), progress, of_frames=of_frames)
        pipeline.alone(self, batch)
        return batch.values

    def prepare(self, batch: Batch) -> None:
        """The host's work before the first run, which needs neither the core nor its memory."""
        stages = self.program.stages
        _on_host(self.program.graph, stages[: self._on_core.start], batch.values)
        if self._flight.batch and self._on_core and not batch.of_frames:
            run = stages[self._on_core.start]
            assert isinstance(run, Run)
            batch.staged = self.image.staged(run, batch.values)

    def begin(self, batch: Batch) -> None:
        """Work on a prepared batch until its longest run has started."""
        self._settle()
        self._flight.image, self._flight.rest = self.image, self._work(self.image, batch)
        self._advance(batch)

    def finish(self, batch: Batch) -> None:
        """The rest of its runs. An error that the batch met, at any time, is raised here."""
        while not batch.done:
            if batch.error:
                raise batch.error
            if self._flight.batch is batch:
                self._settle()
            else:  # Ctrl-C stopped it, in a call that needed the core
                self.begin(batch)

    def conclude(self, batch: Batch) -> None:
        """The host's work after the last run."""
        program = self.program
        if stages := program.stages[self._on_core.stop :]:
            _on_host(program.graph, stages, batch.values, batch.skipped)

    def abandon(self, batch: Batch) -> None:
        if self._flight.batch is batch:
            self._flight.clear()
            with suppress(CoreGone):
                self._halt()

    def _settle(self) -> None:
        if batch := self._flight.batch:
            self._advance(batch)

    def _advance(self, batch: Batch) -> None:
        self._flight.batch = None
        try:
            if next(self._flight.rest, False):
                self._flight.batch = batch
        except Exception as error:  # it is for the batch's owner, who may not be the caller
            batch.error = error

    def _work(self, image: Image, batch: Batch) -> Iterator[bool]:
        """The batch's runs, with at most one pause while the core runs."""
        for attempt in range(1, ATTEMPTS + 1):
            try:
                yield from self._attempt(image, batch, pauses=attempt == 1)
                return
            except control.RunFailed as error:
                # Any status counts: a flip that no check sees may cause a bus error, or a hang.
                if not self.config.protection_level:
                    raise
                self.soft_errors += 1
                self._suspects.update(self._images)
                if attempt == ATTEMPTS:
                    raise CheckError(
                        f"{error} This batch failed {ATTEMPTS} times in a row, so it is no passing "
                        "soft error. A new Accelerator rewrites the FPGA's configuration. If it "
                        "fails there too, lower the clock and check the power supply."
                    ) from None

    def _attempt(self, image: Image, batch: Batch, *, pauses: bool) -> Iterator[bool]:
        """The stages from the first run to the last."""
        program = image.program.on_frames if batch.of_frames else image.program
        assert program, "the core cannot read this network's pixels"
        fetches, logs = deque(program.fetches), []

        def fetch() -> None:
            started = time.perf_counter()
            image.fetch(fetches.popleft())
            batch.times.copying_pages += time.perf_counter() - started

        def fetch_ahead() -> None:
            while fetches and fetches[0].after < position and not control.is_idle(self.device):
                fetch()

        self._halt()
        if image in self._suspects:
            image.rewrite()
            self._suspects.discard(image)
        image.link(program)
        for position in self._on_core:
            run = program.stages[position]
            if not isinstance(run, Run):
                _on_host(program.graph, [run], batch.values)
                continue
            staged, batch.staged = batch.staged, ()
            image.write(run, batch.values, staged)
            while fetches and fetches[0].before <= position:
                fetch()
            if len(run.code):
                if self.has_counters:
                    image.clear_log(run)
                try:
                    control.start(self.device, image.code[position], self._deadline)
                    if pauses and position == self._longest:
                        yield True
                    self._wait(batch, fetch_ahead)
                except control.Stuck as error:
                    self._give_up(error)
                except CheckError as error:
                    raise type(error)(f"{error}{self._how_far(image, run)}") from None
                if self.has_counters:
                    logs.append((run, image.log(run), self.device.read(Register.CYCLES)))
            if batch.sift and all(
                isinstance(stage, OnHost) and stage.layer.output in batch.skipped
                for stage in program.stages[position + 1 :]
            ):
                batch.sifted = batch.sift(batch.values, image.downloads(run), batch.samples)
            else:
                batch.values.update(image.read(run, batch.samples))
        for log in logs:
            batch.counters.add(*log)
        batch.done = True

    def _wait(self, batch: Batch, meanwhile: Callable[[], None]) -> None:
        since = 0.0

        def before_waiting() -> None:
            nonlocal since
            meanwhile()
            since = time.perf_counter()

        control.wait(self.device, self._deadline, batch.progress, before_waiting)
        batch.times.waiting += time.perf_counter() - since

    def _how_far(self, image: Image, run: Run) -> str:
        layer = unfinished_layer(run, image.log(run)) if self.has_counters else None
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
        message = f"{error} The bitstream was loaded again, for the next run."
        raise control.RunFailed(message) from None


def _on_host(
    graph: Graph, stages: Sequence[Run | OnHost], values: Values, skipped: Container[str] = ()
) -> None:
    for stage in stages:
        assert isinstance(stage, OnHost)
        if stage.layer.output not in skipped:
            values[stage.layer.output] = reference.run_layer(graph, stage.layer, values)
