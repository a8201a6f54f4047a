"""How a sweep scales, and whether its funnel finds the true winner.

    python -m bench.dse [scaling] [winner]

Exits with 1 if ten times the points take over 12 times the CPU or 1.5 times the memory, or if the
funnel's winner is more than 2% slower than the best of a space that is run whole on the RTL.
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

import cnna
from cnna.dse.jobs import Job, perform
from cnna.dse.points import describe
from cnna.hardware.config import Config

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
    parts = {"scaling": scaling, "winner": winner}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    passed = [parts[name]() for name in parser.parse_args().parts]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
