"""A network that an `Accelerator` has loaded, and the way of an input through it."""

from __future__ import annotations

import inspect
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from cnna.atomic import Place
from cnna.compiler import Program
from cnna.errors import CnnaError, RunWarning
from cnna.graph import blocks, reference
from cnna.hardware.config import Config
from cnna.integers import ceil_div
from cnna.network import Network
from cnna.power import benchmark, meters
from cnna.progress import Progress
from cnna.report.benchmark import Benchmark
from cnna.report.run import Paging, Report
from cnna.runtime import benchmarking, finding, inputs, pipeline
from cnna.runtime.clipping import MANY_VALUES, Gauge
from cnna.runtime.counters import Counters
from cnna.runtime.driver import Batch, Callback, Driver, Times
from cnna.runtime.pixels import PixelTable
from cnna.runtime.turns import Turn, Turns
from cnna.vision import OVERLAP, SCORE, EarlyDecoder, MaskDecoder, Thresholds


@dataclass(frozen=True)
class Placement:
    """Where a network runs. `driver` holds its program; the reference has none."""

    backend: str
    config: Config
    batch: int
    driver: Driver | None
    paging: Paging | None


@dataclass
class _Call:
    """One input, and what it has cost. `saturated` is the share of it that is clipped."""

    network: Network
    placement: Placement
    program: Program | None
    samples: int
    saturated: float
    started: float
    elapsed: float = 0.0
    soft_errors: int | None = None
    counters: Counters = field(default_factory=Counters)
    times: Times = field(default_factory=Times)

    @property
    def batches(self) -> int:
        return ceil_div(self.samples, self.placement.batch)

    @cached_property
    def report(self) -> Report:
        """It takes Python for each layer, so it is made only when it is asked for."""
        place, program, batches = self.placement, self.program, self.batches
        if program is None or place.driver is None:
            made = Report.untimed(place.backend, self.network.graph, place.config)
        elif place.driver.has_counters:
            made = Report.measured(place.backend, program, self.counters, batches, self.samples)
        else:
            made = Report.without_counters(place.backend, program)
        made = replace(made, paging=place.paging, input_saturated=self.saturated)
        made = replace(made, soft_errors=self.soft_errors)
        if place.backend != "board":
            return made
        paging = place.paging and replace(place.paging, copy_s=self.times.copying_pages / batches)
        return replace(made, paging=paging, elapsed_s=self.elapsed / self.samples)


class Loaded:
    """One of several networks on an `Accelerator`. Get it from `Accelerator.add`.

    Its methods take the same arguments as the Accelerator's. Use it in a `with` statement, or call
    `close`, to free its memory before the Accelerator is closed.
    """

    def __init__(
        self,
        network: Network,
        file: Place | None,
        placement: Placement,
        turns: Turns,
        meter: Callable[[meters.UsersMeter | None], meters.Meter | str],
    ) -> None:
        # `file` is where the network was read from, and `meter` finds a benchmark's watts.
        self.network, self.placement, self.closed = network, placement, False
        self._file, self._turns, self._meter = file, turns, meter
        self._program = placement.driver.program if placement.driver else None
        self._gauge = Gauge(network)
        self._table = PixelTable.of(network) if placement.driver else None
        self._warned: set[str] = set()  # the topics so far
        # The last call that was answered: of any thread, and of each.
        self._last: _Call | None = None
        self._thread = threading.local()

    def __enter__(self) -> Loaded:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        where = "closed" if self.closed else f"loaded on {self.placement.backend}"
        return f"<{repr(self.network)[1:-1]}, {where}>"

    def close(self) -> None:
        """Free this network's memory. The Accelerator and its other networks stay."""
        with self._turns.take():
            was_closed, self.closed = self.closed, True
            if self.placement.driver and not was_closed:
                self.placement.driver.unload()

    def _turn(self) -> Turn:
        turn = self._turns.take()
        return turn if self._turns.is_held() and not self.closed else self._if_still_loaded(turn)

    @contextmanager
    def _if_still_loaded(self, turn: Turn) -> Iterator[None]:
        with turn:
            if self.closed:
                raise CnnaError(
                    "this network is no longer loaded: it or its Accelerator was closed, or `load` "
                    "has replaced it. Load it again; `add` keeps a network beside another."
                )
            yield

    def predict(self, x: Any) -> Any:
        """Run this network, as `Accelerator.predict` does."""
        with self._turn():
            given = self._given(x)
            driver, program = self.placement.driver, self._program
            if driver is None or program is None:
                (y,) = self._answers(iter([given]))
                return y
            batches, now = ceil_div(inputs.count(given.arrays), program.batch), driver.device.now
            with Progress(
                self.placement.backend, batches * program.estimated_cycles, "cycles"
            ) as progress:
                first = now()

                def update() -> None:
                    progress.update(now() - first)

                if batches != 1:
                    (y,) = self._answers(iter([given]), update)
                    return y
                call = self._call(given)
                batch = self._batch(given, slice(None), call, update)
                pipeline.alone(driver, batch)
            y = self.network.decode(batch.values)
            self._answered(call)
            return y

    def stream(self, frames: Iterable[Any]) -> Iterator[Any]:
        """Give this network's answer for each frame, as `Accelerator.stream` does."""
        with self._turn():
            source = inputs.frames(self.network, frames)
        return self._answers(self._read(frame) for frame in source)

    def detect(self, x: Any, *, score: float = SCORE, overlap: float = OVERLAP) -> Any:
        """Find the boxes in a picture, as `Accelerator.detect` does."""
        with self._turn():
            decoder, thresholds = self._boxes, Thresholds(score, overlap)

        def decode(taken: Any, picture: Any) -> Any:
            return decoder.from_candidates(taken, picture, thresholds)

        def answers(source: Iterator[inputs.Given]) -> Iterator[Any]:
            return self._answers(map(self._given, source), early=finding.Early(decoder, score))

        return finding.for_each_picture(self.network, x, self.placement.batch, answers, decode)

    def segment(self, x: Any) -> Any:
        """Find the class of each pixel of a picture, as `Accelerator.segment` does."""
        with self._turn():
            decoder = MaskDecoder(self.network)

        def answers(source: Iterator[inputs.Given]) -> Iterator[Any]:
            each = self._answers(map(self._given, source))
            return (y[0] if isinstance(y, list) else y for y in each)

        network, batch = self.network, self.placement.batch
        return finding.for_each_picture(
            network, x, batch, answers, decoder.from_output, as_image=True
        )

    @cached_property
    def _boxes(self) -> EarlyDecoder:
        return EarlyDecoder(self.network)

    def _given(self, x: Any) -> inputs.Given:
        return inputs.read(self.network, x, pixels=self._table is not None)

    def _encoded(self, given: inputs.Given, part: slice) -> dict[str, np.ndarray]:
        arrays = {name: x[part] for name, x in given.arrays.items()}
        if given.pixels and self._table:
            return self._table.encode(*arrays.values())
        return self.network.encode(arrays)

    def _batch(self, given: inputs.Given, part: slice, call: _Call, progress: Callback) -> Batch:
        if call.program is self._program:
            return Batch(self._encoded(given, part), call.counters, call.times, progress)
        (pixels,) = given.arrays.values()
        frames = {self.network.graph.inputs[0].tensor: pixels[part]}
        return Batch(frames, call.counters, call.times, progress, of_frames=True)

    def _program_for(self, given: inputs.Given) -> Program | None:
        program = self._program
        return (given.pixels and program and program.on_frames) or program

    def _read(self, frame: Any) -> inputs.Given:
        given = self._given(frame)
        is_one_batch = inputs.count(given.arrays) <= self.placement.batch
        if given.private or (is_one_batch and self._program_for(given) is self._program):
            return given
        # It may be read again, or further, after the caller has had the chance to write into it.
        return replace(given, arrays={name: x.copy() for name, x in given.arrays.items()})

    @property
    def report(self) -> Report:
        """What one sample of this network's last answer cost; see `Accelerator.report`."""
        call = getattr(self._thread, "last", None) or self._last
        if call is None:
            raise CnnaError("there is no report yet. Call predict(x) first.")
        return call.report

    def _answers(
        self,
        source: Iterator[inputs.Given],
        progress: Callback = None,
        early: finding.Early | None = None,
    ) -> Generator[Any, None, None]:
        """With `early`, they are each sample's candidates, of one batch at most."""
        network, driver = self.network, self.placement.driver
        graph = early.decoder.front if early else network.graph
        skipped = early.decoder.skipped if early else frozenset()
        decode = early.from_values if early else network.decode
        sift = early.sift if early and early.decoder.sifts else None
        if driver is None:
            for given in source:
                with self._turn():
                    call = self._call(given)
                    y = decode(reference.evaluate(graph, self._encoded(given, slice(None))))
                self._answered(call)
                yield y
            return
        calls: deque[_Call] = deque()

        def batches() -> Iterator[Batch]:
            for given in source:
                calls.append(call := self._call(given))
                for part in blocks(call.samples, self.placement.batch):
                    batch = self._batch(given, part, call, progress)
                    batch.skipped, batch.sift = skipped, sift
                    yield batch

        parts = []
        answered = pipeline.overlapped(driver, batches(), self._turn, self._turns.if_free)
        with closing(answered):
            for batch in answered:
                parts.append(batch.sifted or decode(batch.values))
                if len(parts) == calls[0].batches:
                    y, parts = _joined(parts), []
                    self._answered(calls.popleft())
                    yield y

    def _call(self, given: inputs.Given) -> _Call:
        samples, saturated = inputs.count(given.arrays), self._examine(given)
        program = self._program_for(given)
        return _Call(self.network, self.placement, program, samples, saturated, time.perf_counter())

    def _answered(self, call: _Call) -> None:
        call.elapsed = time.perf_counter() - call.started
        if (driver := self.placement.driver) and driver.config.protection_level:
            call.soft_errors = driver.soft_errors
        self._last = self._thread.last = call

    def _examine(self, given: inputs.Given) -> float:
        """Warn of an input that will get a poor answer. Returns the share of it that is clipped."""
        for note in given.notes:
            self._warn_once(note, note)
        if given.pixels and self._table:
            if not self._table.clips:
                return 0.0
            shares = self._table.clipped(*given.arrays.values())
            if given.random or "clipping" in self._warned or shares.max() < MANY_VALUES:
                return float(shares.mean())
        clipping = self._gauge.measure(given.normalized(self.network))
        if clipping.warning:
            self._warn_once("clipping", clipping.warning)
        return clipping.share

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            warn(message)

    def benchmark(
        self,
        x: Any = None,
        *,
        seconds: float = benchmark.SECONDS,
        log: Place | None = None,
        plot: Place | None = None,
        meter: meters.UsersMeter | None = None,
    ) -> Benchmark:
        """Measure this network's speed and power, as `Accelerator.benchmark` does."""
        with self._turn():
            network, backend, batch = self.network, self.placement.backend, self.placement.batch
            boxes = network.detector is not None
            batches = benchmarking.batches(network, x, batch)
            outputs = {"the log": log, "the plot": benchmark.plot_path(log, plot)}
            benchmarking.check_outputs(outputs, network, self._file, x)
            for given in batches:  # so that any warning comes before the timing
                self._examine(self._given(given))

            one, many = (self.detect, self.detect) if boxes else (self.predict, self.stream)

            def run(number: int) -> float:
                one(batches[number % len(batches)])
                return float(self._thread.last.times.waiting)

            def stream(numbers: Iterator[int]) -> Generator[Any, None, None]:
                answers: Any = many(batches[number % len(batches)] for number in numbers)
                with closing(answers):  # boxes come for each picture, and not for each batch
                    yield from islice(answers, batch - 1, None, batch) if boxes else answers

            simulated, macs = backend not in ("ref", "board"), network.graph.total_macs
            job = benchmark.Job(backend, simulated, batch, macs, run, lambda: self.report)
            if backend == "board":  # the others work only while they are waited for
                job = job._replace(stream=stream)
            return benchmark.measure(job, seconds, self._meter(meter), log, plot)


def _joined(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], list):
        return [np.concatenate(output) for output in zip(*parts, strict=True)]
    return np.concatenate(parts)


def warn(message: str) -> None:
    """A RunWarning that names the caller's line, however deep in the runtime it arises."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("cnna.runtime."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RunWarning, stacklevel=level)
