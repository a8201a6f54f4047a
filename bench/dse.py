"""How long a sweep takes, how it scales, and whether its funnel finds the true winner.

    python -m bench.dse [duration] [scaling] [winner]

Exits with 1 if a default sweep of ResNet-18 needs over 10 minutes on two cores, if ten times the
points take over 12 times the CPU or 1.5 times the memory, or if the funnel's winner is more than 2%
slower than the best of a space that is run whole on the RTL.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import cnna
from bench import pretrained, runs
from cnna import cli
from cnna.dse.jobs import Job, perform
from cnna.dse.measure import Measurer
from cnna.dse.points import describe
from cnna.hardware.config import Config
from cnna.toolchain import cache
from cnna.workers import process

MOST_SWEEP_S = 600
NET = cnna.demo_folder() / "fashion_vgg.cnna"
# Under the limit, three shapes have as many multipliers, so that the winner is not obvious.
SMALL_SPACE = (
    *("--set=in_lanes=2,4,8", "--set=out_lanes=8,16,32", "--limit=dsp=80", "--set=axi_bits=64"),
    *("--set=activation_kib=4", "--set=accumulator_pixels=32,256", "--set=clock_mhz=110,125"),
    "--set=fusion=0",
)


def sweep(*flags: str) -> tuple[dict[str, Any], float, float, float]:
    """The result, wall and CPU seconds, and the largest process's MiB."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "cnna", "dse", NET, "--board=pynq-z2", "-o", folder]
        started = time.perf_counter()
        process = subprocess.Popen([*command, *flags], stdout=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
        wall = time.perf_counter() - started
        result = json.loads(Path(folder, "results.json").read_text())
    return result, wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def duration() -> bool:
    """From an empty cache. The jobs run one at a time, and their CPU times are then dealt to two
    cores as the sweep would deal them, so other programs cannot stretch the result."""
    net = runs.exported_file("resnet18", "q2.14", pretrained.CACHE)
    levels: list[list[float]] = []
    run_apart, measure = process.run_apart, Measurer.__call__

    def level(*arguments: Any) -> Any:
        levels.append([])
        return measure(*arguments)

    def job(*arguments: Any) -> Any:
        before = _children_s()
        results = run_apart(*arguments)
        levels[-1].append(_children_s() - before)
        return results

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tools").symlink_to(cache.root() / "tools")
        with (
            mock.patch.dict(os.environ, CNNA_CACHE=folder),
            mock.patch.object(Measurer, "__call__", level),
            mock.patch.object(process, "run_apart", job),
        ):
            started = time.process_time()
            status = cli.main(["dse", str(net), "--board=pynq-z2", "--jobs=1", f"-o{folder}/sweep"])
            own = time.process_time() - started
    cpu, two_cores = (own + sum(map(total, levels)) for total in (sum, _on_two_cores))
    print(f"The sweep takes {cpu / 60:.1f} minutes of CPU, and {two_cores / 60:.1f} on two cores.")
    return not status and two_cores <= MOST_SWEEP_S


def _children_s() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _on_two_cores(jobs: list[float]) -> float:
    """Each job goes to the core that is free first."""
    cores = [0.0, 0.0]
    for seconds in jobs:
        cores = [min(cores) + seconds, max(cores)]
    return max(cores)


def scaling() -> bool:
    print("| points | wall, s | CPU, s | MiB |\n" + "| --- " * 4 + "|")
    figures = []
    for clocks in ("125", "80..125:5"):
        result, *costs = sweep("--until=estimate", f"--set=clock_mhz={clocks}")
        print(f"| {len(result['points']):,} |", *(f"{cost:.0f} |" for cost in costs), flush=True)
        figures.append(costs)
    (_, cpu, memory), (_, more_cpu, more_memory) = figures
    return more_cpu <= 12 * cpu and more_memory <= 1.5 * memory


def winner() -> bool:
    result, graph = sweep(*SMALL_SPACE)[0], cnna.load(NET).graph
    timed = []
    for point in result["points"]:
        if point["fits"] and point["in_ranges"]:
            config = Config(**point["config"])
            cycles = perform(Job("rtl", config), graph).cycles
            timed.append((cycles / config.clock_mhz / 1e3, describe(config)))
    timed.sort()
    best = result["best"]
    print(f"On the RTL, the first of the {len(timed)} points that fit:")
    print(*(f"  {milliseconds:.4f} ms: {name}" for milliseconds, name in timed[:4]), sep="\n")
    loss = best["latency_s"] * 1e3 / timed[0][0] - 1
    print(
        f"The funnel chose {describe(Config(**best['config']))}, which is {abs(loss):.2%} slower."
    )
    return loss <= 0.02


def main() -> int:
    parts = {"duration": duration, "scaling": scaling, "winner": winner}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    passed = [parts[name]() for name in parser.parse_args().parts]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
