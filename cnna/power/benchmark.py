"""Runs a network again and again, and gives its speed and, where there is a meter, its power."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import count, takewhile
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cnna.atomic import Place, replacing
from cnna.errors import CnnaError
from cnna.power.log import Recorder, mean_watts
from cnna.power.meters import Meter
from cnna.progress import Progress
from cnna.report import plot
from cnna.report.benchmark import Benchmark
from cnna.report.run import Report

SECONDS = 10.0
_SHORT_SHARE, _LONGEST_SHORT_S = 0.25, 5.0  # for idle power, and for latency after a stream
_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
_Note = Callable[[int, float, float], None]  # the samples so far, their rate and their seconds


class Job(NamedTuple):
    """`run(n)` does the nth batch, and returns the seconds in which the host only waited.

    `report` is that of the last one. A simulator is timed by it, and gets a single batch.
    Where the core works beside the host, `stream` does the batches of these numbers, overlapped.
    """

    source: str
    simulated: bool
    batch: int
    macs: int
    run: Callable[[int], float]
    report: Callable[[], Report]
    stream: Callable[[Iterator[int]], Generator[object, None, None]] | None = None


def plot_path(log: Place | None, given: Place | None) -> Place | None:
    """By default the plot lies beside the log."""
    if given is None and log and plot.can_plot() and Path(log).name:
        return Path(log).with_suffix(".png") if Path(log).suffix != ".png" else None
    return given


def measure(
    job: Job, seconds: float, meter: Meter | str, log: Place | None, picture: Place | None
) -> Benchmark:
    """`meter` is the reason why there is none, if so."""
    if isinstance(seconds, bool) or not (isinstance(seconds, Real) and 0 < seconds < math.inf):
        raise CnnaError(f"a benchmark of {seconds!r} seconds is not possible. Give more than 0.")
    if picture is not None and not plot.can_plot():
        raise CnnaError(plot.MISSING)
    if log and picture and os.path.realpath(log) == os.path.realpath(picture):
        raise CnnaError(f"the log and the plot are both {log}. Give each a name of its own.")
    picture = plot_path(log, picture)
    idle_s = _short(seconds)
    with Recorder(job.source, meter if isinstance(meter, Meter) else None, log) as recorder:
        if isinstance(meter, Meter):
            time.sleep(idle_s)
        result = _timed(job, seconds, recorder)
    if isinstance(meter, Meter):
        result = _with_power(result, meter, recorder, idle_s)
    else:
        result = replace(result, notes=[f"No power is given, because {meter}"])
    no_plot = plot.MISSING if log and not plot.can_plot() else None
    notes = [*result.notes, *filter(None, [recorder.log_failure, no_plot])]
    result = replace(result, notes=notes, log=os.fspath(log) if log else None)
    if picture is None:
        return result
    try:
        with replacing(picture) as file:
            file.write(result._png())
    except CnnaError as error:  # the figures are worth more than the plot
        return replace(result, notes=[*notes, f"There is no plot: {error}"])
    return replace(result, plot=os.fspath(picture))


def _short(seconds: float) -> float:
    return min(seconds * _SHORT_SHARE, _LONGEST_SHORT_S)


def _timed(job: Job, seconds: float, recorder: Recorder) -> Benchmark:
    recorder.phase = "warm-up"
    job.run(0)
    recorder.phase = "busy"
    with Progress("bench", math.ceil(seconds), "seconds") as progress:

        def note(samples: int, fps: float, elapsed: float) -> None:
            recorder.count(samples, 2 * job.macs * fps / 1e9)
            if not job.simulated:
                progress.update(int(elapsed))

        if job.stream:
            samples, elapsed = _streamed(job, seconds, note)
            recorder.phase = "end"
            # In a stream a frame also waits for others, so latency is timed without them.
            latencies, host_s = _singly(job, _short(seconds), lambda *figures: None)
        else:
            latencies, host_s = _singly(job, seconds, note)
            samples, elapsed = len(latencies) * job.batch, sum(latencies) * job.batch
            recorder.phase = "end"
    fps = samples / elapsed
    return Benchmark(
        source=job.source,
        batch=job.batch,
        samples=samples,
        seconds=elapsed,
        latency_s=sum(latencies) / len(latencies),
        percentiles_s={k: float(np.percentile(latencies, q)) for k, q in _PERCENTILES.items()},
        host_s=host_s,
        fps=fps,
        gops=2 * job.macs * fps / 1e9,
        report=job.report(),
        _latencies=latencies,
    )


def _streamed(job: Job, seconds: float, note: _Note) -> tuple[int, float]:
    """The samples, and the seconds that they took."""
    assert job.stream
    started, samples, elapsed, first = time.perf_counter(), 0, 0.0, 0.0
    numbers = takewhile(lambda n: not n or time.perf_counter() - started < seconds, count())
    with closing(job.stream(numbers)) as answers:
        for _ in answers:
            samples, elapsed = samples + job.batch, time.perf_counter() - started
            first = first or elapsed
            # The first answer is late, while the stream fills.
            fps = (samples - job.batch) / (elapsed - first) if elapsed > first else samples / first
            note(samples, fps, elapsed)
    return samples, elapsed


def _singly(job: Job, seconds: float, note: _Note) -> tuple[list[float], float]:
    """Each batch's latency, and the host's mean time. Both are for one sample."""
    latencies: list[float] = []
    host_s = elapsed = 0.0
    while not latencies or (elapsed < seconds and not job.simulated):
        started = time.perf_counter()
        waited = job.run(len(latencies))
        took = time.perf_counter() - started
        host_s += took - waited
        latencies.append(_simulated_latency(job) if job.simulated else took / job.batch)
        elapsed += latencies[-1] * job.batch
        samples = len(latencies) * job.batch
        note(samples, samples / elapsed, elapsed)
    return latencies, host_s / samples


def _simulated_latency(job: Job) -> float:
    if latency_s := job.report().latency_s:
        return latency_s
    raise CnnaError("the core has no work in this network, so there is nothing to time. Use ref.")


def _with_power(result: Benchmark, meter: Meter, recorder: Recorder, idle_s: float) -> Benchmark:
    trace = recorder.readings
    failed = sum(reading.watts is None for reading in trace)
    result = replace(result, readings=len(trace), failed_readings=failed, _trace=trace)
    watts = mean_watts(trace, "busy", result.seconds)
    if watts is None:
        mend = f"{failed} failed, the last as {recorder.failure}" if failed else "run for longer"
        note = f"No power is given, because good readings cover too little of the run: {mend}."
        return replace(result, notes=[note])
    return replace(
        result,
        power_w=watts,
        idle_w=mean_watts(trace, "idle", idle_s),
        energy_j=watts * result.seconds,
        joules_per_sample=watts / result.fps,
        gops_per_w=result.gops / watts,
        rails=list(meter.rails),
        power_scope=meter.scope,
    )
