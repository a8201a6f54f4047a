"""One measurement of one configuration, as a worker makes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cnna.dse.excerpt import excerpt
from cnna.dse.measurements import Agreement, Failure, Result, Timing, Usage
from cnna.errors import CheckError, CnnaError
from cnna.flows.synthesis import synthesize
from cnna.graph import Graph, Picture, reference
from cnna.hardware.config import Config
from cnna.report.estimate import estimate_report
from cnna.report.run import Report
from cnna.runtime.devices import csim, verilated
from cnna.runtime.devices.simulator import Simulator
from cnna.runtime.driver import Driver
from cnna.toolchain import cxx, systemc, tools
from cnna.verify import benches
from cnna.verify.cosim import cosimulate
from cnna.workers.edition import Edition, cnna_edition


@dataclass(frozen=True, slots=True)
class Job:
    """`step` is a level, "cosim" or "yosys". `net` is a network's SHA-256; Yosys needs none."""

    step: str
    config: Config
    net: str = ""

    @classmethod
    def synthesis(cls, config: Config) -> Job:
        """Points that differ only in their clock or DRAM share one."""
        return cls("yosys", replace(config, clock_mhz=1, dram_gbps=1, dram_latency_ns=0))

    @property
    def key(self) -> str:
        settings = (v if isinstance(v, str) else f"{v:.12g}" for v in vars(self.config).values())
        return " ".join([self.step, self.net[:16], *settings])


def check_tools(until: str) -> Edition:
    """Without this, a missing tool would fail one point after another."""
    yosys = None
    if until != "estimate":
        cxx.require()
        systemc.require()
    if until == "rtl":
        tools.require("verilator")
        yosys = tools.require("yosys").version
        benches.require_cocotb()
    return Edition(cnna_edition(), yosys)


def perform_all(jobs: Sequence[Job], graph: Graph | None) -> list[Result]:
    return [perform(job, graph) for job in jobs]


def perform(job: Job, graph: Graph | None) -> Result:
    """`graph` is the job's network, and None for a synthesis."""
    try:
        if graph is None:
            return Usage(synthesize(job.config).total)
        return _STEPS[job.step](graph, job.config)
    except CnnaError as error:
        return Failure(str(error))
    except Exception as error:  # whatever is wrong with this point, the others may be fine
        return Failure(f"{type(error).__name__}: {error}")


def _estimate(graph: Graph, config: Config) -> Result:
    return _timing(estimate_report(graph, config))


def _csim(graph: Graph, config: Config) -> Result:
    return _timing(_simulate(csim.library(config), graph, config)[0])


def _rtl(graph: Graph, config: Config) -> Result:
    report, found = _simulate(verilated.library(config), graph, config)
    expected = reference.evaluate(graph, _noise(graph), keep_all=True)
    for name, values in found.items():
        if not np.array_equal(values, expected[name], equal_nan=True):
            raise CheckError(f"the tensor {name!r} differs from the reference's.")
    return replace(_timing(report), layers=[layer.cycles or 0 for layer in report.layers])


def _cosim(graph: Graph, config: Config) -> Result:
    small = excerpt(graph, config)
    if small is None:
        return Agreement(0)
    comparison = cosimulate(small, _noise(small), config)
    if comparison.difference:
        raise CheckError(f"the RTL and the C core differ in layer {comparison.difference.layer!r}.")
    return Agreement(sum(layer.values for layer in comparison.layers))


_STEPS: dict[str, Callable[[Graph, Config], Result]] = {
    "estimate": _estimate,
    "csim": _csim,
    "rtl": _rtl,
    "cosim": _cosim,
}


def _simulate(library: Path, graph: Graph, config: Config) -> tuple[Report, dict[str, np.ndarray]]:
    device = Simulator(library, config)
    try:
        driver = Driver(device, config)
        driver.load(graph)
        program, picture = driver.program.on_frames or driver.program, graph.picture
        if picture and program is not driver.program:  # as the estimate has it
            values = driver.infer({picture.tensor: _frame(graph, picture)}, of_frames=True)
            del values[picture.tensor]
        else:
            values = driver.infer(_noise(graph))
        return Report.measured("", program, driver.counters, 1, 1), values
    finally:
        device.close()


def _timing(report: Report) -> Timing:
    return Timing(report.cycles or 0, report.dram_bytes or 0)


def _frame(graph: Graph, picture: Picture) -> np.ndarray:
    depth, *size = graph.shape(picture.tensor)
    return np.random.default_rng(0).integers(0, 256, (1, *size, depth), np.uint8)


def _noise(graph: Graph) -> dict[str, np.ndarray]:
    """Timing does not depend on the values. A quarter of the range saturates few of the sums."""
    if picture := graph.picture:
        return {picture.tensor: picture.integers(_frame(graph, picture))}
    rng, feeds = np.random.default_rng(0), dict[str, np.ndarray]()
    for port in graph.inputs:
        tensor = graph.tensors[port.tensor]
        peak = graph.format.highest / 4 if tensor.quantization else 1
        feeds[port.tensor] = rng.uniform(-peak, peak, (1, *tensor.shape)).astype(tensor.dtype)
    return feeds
