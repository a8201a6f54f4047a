"""Runs one case on its simulator, and holds it to the reference."""

import traceback
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from cnna.compiler import Compilation, paging
from cnna.errors import CheckError
from cnna.graph import blocks, reference
from cnna.hardware.capabilities import LATEST
from cnna.runtime import pipeline
from cnna.runtime.devices import csim, verilated
from cnna.runtime.driver import Batch, Times
from tests.cores import driver_for
from tests.random_chains import eager_chains
from tests.random_stems import eager_frames
from tests.soak import tally

LIBRARIES = {"csim": csim.library, "rtl": verilated.library}
HANG, MISMATCH = "hang", "mismatch"
_HANG_WORDS = ("had not finished", "deadlock")  # of the driver and of the SystemC model


@dataclass(frozen=True)
class Outcome:
    """Unless the case passed, it has a `symptom`, which is the same for faults of one kind."""

    symptom: str = ""
    detail: str = ""
    features: frozenset = frozenset()
    cycles: int = 0


def run(case, libraries=LIBRARIES):
    """A network that is not legal raises an error, and so does a simulator that does not build."""
    net, x, pixels = case.network()
    try:
        compilation, program = compiled(case, net)
    except Exception as error:
        return _raised(error)
    with driver_for(case.config, libraries[case.backend]) as driver:
        try:
            driver.install(program)
            outcome = _compared(driver, net, x, pixels)
        except Exception as error:
            return _raised(error)
        features = tally.features(compilation, program, case.samples)
        return replace(outcome, features=features, cycles=driver.device.now())


def compiled(case, net):
    """The compilation, and its program as the case pages it."""
    compilation = Compilation(
        net.graph,
        case.config,
        capabilities=frozenset(each for each in LATEST if each.name != case.lacking),
        batch=case.batch,
        keep_all=case.keep_all,
    )
    with ExitStack() as stack:
        if case.band_rows:
            stack.enter_context(eager_chains(case.band_rows))
        if case.eager_frames:
            stack.enter_context(eager_frames())
        if not case.page_bytes:
            return compilation, compilation.program
        pager = paging.Pager(compilation, case.page_bytes)
        program = pager.program(0)
        if case.spare_bytes:
            program = pager.program(program.footprint + case.spare_bytes)
        return pager._source, program


def _compared(driver, net, x, pixels):
    """The batches follow each other as in a stream. Frames go as pixels too, if the core can."""
    program, feeds = driver.program, net.encode(x)
    expected = reference.evaluate(net.graph, feeds, keep_all=True)
    ways = [(program, feeds)]
    if program.on_frames:
        ways.append((program.on_frames, dict.fromkeys(feeds, pixels)))
    parts, batches, planned = [], [], driver.device.bytes_moved()
    for way, given in ways:
        for part in blocks(len(next(iter(feeds.values()))), program.batch):
            values = {name: each[part] for name, each in given.items()}
            parts.append(part)
            batches.append(
                Batch(values, driver.counters, Times(), None, of_frames=way is not program)
            )
            planned += sum(step.dram_bytes for each in way.runs for step in each.steps)
    outputs = {port.tensor for port in net.graph.outputs}
    for part, batch in zip(parts, pipeline.overlapped(driver, iter(batches)), strict=True):
        names = (outputs | set(batch.values)) - (set(feeds) if batch.of_frames else set())
        for name in (name for name in net.graph.tensors if name in names):
            if difference := _difference(batch.values[name], expected[name][part]):
                way = " from frames" * batch.of_frames
                return Outcome(MISMATCH, f"{name}{way}, from sample {part.start}: {difference}")
    if driver.soft_errors:
        return Outcome("false alarm", f"{driver.soft_errors} batches ran again")
    if (moved := driver.device.bytes_moved()) != planned:
        return Outcome("wrong traffic", f"the DRAM counted {moved - planned:+} bytes")
    return Outcome()


def _difference(found, expected):
    if found.shape != expected.shape:
        return f"the shape is {found.shape}, not {expected.shape}"
    if np.array_equal(found, expected, equal_nan=True):
        return ""
    first, *others = map(tuple, np.argwhere(found != expected).tolist())
    return f"{found[first]} for {expected[first]} at {first}, and {len(others)} more"


def _raised(error):
    if isinstance(error, CheckError) and any(words in str(error) for words in _HANG_WORDS):
        return Outcome(HANG, str(error))
    place = traceback.extract_tb(error.__traceback__)[-1]
    return Outcome(f"{type(error).__name__} in {place.name}", str(error))
