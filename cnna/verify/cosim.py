"""Co-simulation: the RTL under cocotb, with stalls on every channel, against the C core."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from cnna.atomic import replacing
from cnna.compiler import compile_graph
from cnna.errors import CheckError, CnnaError
from cnna.graph import Graph
from cnna.hardware import rtl
from cnna.hardware.config import Config
from cnna.progress import Progress
from cnna.report.comparison import Comparison, Difference, LayerComparison
from cnna.runtime.devices import csim
from cnna.runtime.driver import Driver
from cnna.verify import benches

MAX_SEED = (1 << 31) - 2
# Roughly: what a small core does under cocotb, in cycles of the estimate, which knows no stalls.
_CYCLES_PER_SECOND = 2000
_LONG_MINUTES = 5
_STRETCH = 1.2


def cosimulate(
    graph: Graph,
    feeds: Mapping[str, np.ndarray],
    config: Config,
    *,
    seed: int = 0,
    waves: str | os.PathLike[str] | None = None,
) -> Comparison:
    """`seed` decides the stalls. `waves`, a VCD file, is written even if the run fails.

    A feed of uint8 is the pixels of the graph's picture, which the cores read if they can.
    """
    program = compile_graph(graph, config, keep_all=True)
    if not program.runs:
        raise CnnaError("every layer of this network runs on the host, so there is no RTL to run.")
    samples = len(next(iter(feeds.values())))
    expected = samples * sum(run.estimated_cycles for run in program.runs)
    _warn_if_long(expected)
    design = benches.build(rtl.TOP, rtl.parameters(config), waves=waves is not None)
    job = (graph, feeds, config, csim.library(config))
    with (
        tempfile.TemporaryDirectory(prefix="cnna-") as folder,
        Progress("cosim", expected, "cycles") as progress,
    ):
        dump = Path(folder, "waves.vcd") if waves else None
        try:
            comparison: Comparison = benches.run(
                design, "network.layers", job, seed=seed, waves=dump, progress=progress.update
            )
        except CheckError:
            _keep(dump, waves)
            raise
        _keep(dump, waves)
    return comparison


def _warn_if_long(cycles: int) -> None:
    minutes = round(cycles / _CYCLES_PER_SECOND / 60)
    if minutes > _LONG_MINUTES:
        time = f"{minutes} minutes" if minutes < 120 else f"{minutes // 60:,} hours"
        print(
            f"warning: {cycles:,} cycles will take roughly {time} under cocotb. Use fewer samples "
            "or a smaller network; `cnna run --backend rtl` is far quicker, without the stalls.",
            file=sys.stderr,
        )


def _keep(dump: Path | None, waves: str | os.PathLike[str] | None) -> None:
    if dump and waves:
        with open(dump, "rb") as source, replacing(waves) as target:
            shutil.copyfileobj(source, target)


def compare(
    rtl_core: Driver,
    c_core: Driver,
    graph: Graph,
    feeds: Mapping[str, np.ndarray],
    progress: Callable[[int], None],
) -> Comparison:
    """Every map that the cores leave in DRAM. `progress` gets cycles of the estimate."""
    for driver in (rtl_core, c_core):
        driver.load(graph, keep_all=True)
    runs, picture = rtl_core.program.runs, graph.picture
    of_frames = picture is not None and feeds[picture.tensor].dtype == np.uint8
    if picture and of_frames and not rtl_core.program.on_frames:
        feeds, of_frames = {picture.tensor: picture.integers(feeds[picture.tensor])}, False
    makers = {layer.output: layer for layer in graph.layers}
    layers = {
        download.tensor: LayerComparison(makers[download.tensor].name, makers[download.tensor].op)
        for run in runs
        for download in run.downloads
    }
    result = Comparison(layers=list(layers.values()))
    estimate = sum(run.estimated_cycles for run in runs)
    device = rtl_core.device
    started = device.now()

    def report() -> None:
        # Stalls stretch a run: by a guess until a sample has shown how much.
        stretch = result.cycles / (result.samples * estimate) if result.samples else _STRETCH
        share = min((device.now() - started - result.cycles) / stretch, 0.99 * estimate)
        progress(int(result.samples * estimate + share))

    for sample in range(len(next(iter(feeds.values())))):
        one = {name: feed[sample : sample + 1] for name, feed in feeds.items()}
        expected = c_core.infer(one, of_frames=of_frames)
        found = rtl_core.infer(one, report, of_frames=of_frames)
        result.samples, result.cycles = sample + 1, device.now() - started
        for tensor, layer in layers.items():
            ours, theirs = found[tensor][0], expected[tensor][0]
            wrong = np.argwhere(ours != theirs)
            layer.values += ours.size
            layer.mismatches += len(wrong)
            if len(wrong) and not result.difference:
                channel, row, column = place = tuple(map(int, wrong[0]))
                result.difference = Difference(
                    sample, layer.name, channel, row, column, int(ours[place]), int(theirs[place])
                )
        if result.difference:
            break
    return result
