"""The PYNQ runtime at full size, through the real pynq 3.0.1 on a simulated Ultra96.

    python -m bench.board [MODEL...] [--folder DIR]

VGG16 runs in the stock pool of 128 MiB, with csim as the FPGA, and then two ResNets give the host's
share of an inference. It takes some minutes. Exits with status 1 if an answer differs from the
reference's, or the runtime takes 800 MB or more.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import cnna
from bench.usage import peak_bytes
from cnna.hardware.settings import resolve
from cnna.runtime import control
from cnna.runtime.devices import csim
from tests.board import environments
from tests.board.overlays import write_overlay

MODELS = ("vgg16", "resnet18", "resnet50")
MOST_BYTES = 800e6
HOST_RUNS = 11


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"some of {', '.join(MODELS)} (default: all)")
    parser.add_argument("--folder", type=Path, help="where the models are kept")
    parser.add_argument("--on-board", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.on_board:
        net, case = map(Path, args.on_board)
        return int(not (paged if case.stem == "vgg16" else resident)(net, np.load(case)))

    from bench import pretrained, runs  # they need onnx, which the board's environment lacks

    folder, (photos, _) = args.folder or pretrained.CACHE, pretrained.photos()
    failed = False
    for model in args.models or MODELS:
        net = folder / f"{model}-q2.14.cnna"
        if not net.exists():
            runs.exported(model, "q2.14", folder).save(net)
        with tempfile.TemporaryDirectory() as scratch:
            case = Path(scratch, f"{model}.npz")
            np.savez(case, x=photos[1:2], y=cnna.load(net).predict(photos[1:2]))
            python = environments.python("pynq-3.0.1")
            command = [python, "-W", "ignore", "-m", "bench.board", "--on-board", net, case]
            settings = {**os.environ, "PYTHONPATH": str(environments.ROOT)}
            failed |= subprocess.run(command, env=settings, check=False).returncode != 0
    return int(failed)


@contextmanager
def ultra96() -> Iterator[tuple[Any, cnna.Accelerator]]:
    from tests.board.simulated import simulated_board

    with (
        tempfile.TemporaryDirectory() as root,
        simulated_board(Path(root), library=csim.library) as board,
        cnna.Accelerator(write_overlay(Path(root), "ultra96v2", resolve(16))) as accelerator,
    ):
        yield board, accelerator


def paged(net: Path, case: Any) -> bool:
    with ultra96() as (board, accelerator):
        started = time.process_time()
        accelerator.load(net)
        loading = time.process_time() - started
        exact = np.array_equal(accelerator.predict(case["x"]), case["y"])
        report = accelerator.report.as_dict()
        # The simulated board holds the pool twice: as the CPU sees it, and as the core does.
        second_copy = sum(block.span for block in board.pool.blocks.values())
    peak = peak_bytes()
    paging = report["paging"]
    print(f"vgg16: the answer {'equals' if exact else 'DIFFERS FROM'} the reference's.")
    print(f"  loading took {loading:.1f} s of CPU")
    print(
        f"  peak memory: {(peak - second_copy) / 1e6:.0f} MB, pool included; "
        f"{peak / 1e6:.0f} MB with the simulated DRAM"
    )
    print(
        f"  it needs {paging['needed_bytes'] >> 20} MiB and has {paging['used_bytes'] >> 20}; "
        f"each image copies {paging['copied_bytes'] >> 20} MiB, in {paging['starts']} starts"
    )
    print(f"  cycles (csim): {report['cycles']:,}")
    return exact and peak - second_copy < MOST_BYTES


def resident(net: Path, case: Any) -> bool:
    """The host's share is all of `predict` but its wait for the core."""
    x, y, shares, exact = case["x"], case["y"], [], True
    waiting, syncing = Stopwatch(), Stopwatch()
    with (
        ultra96() as (board, accelerator),
        mock.patch.object(control, "_await_idle", waiting.around(control._await_idle)),
    ):
        board.flush, board.invalidate = map(syncing.around, (board.flush, board.invalidate))
        accelerator.load(net)
        for _ in range(HOST_RUNS):
            whole = Stopwatch()
            waiting.seconds[:] = syncing.seconds[:] = 0
            exact &= np.array_equal(whole.around(accelerator.predict)(x), y)
            shares.append([*(whole.seconds - waiting.seconds), syncing.seconds[1]])
        report = accelerator.report
    wall, cpu, synced = np.median(shares, axis=0) * 1e3
    least = min(share[0] for share in shares) * 1e3
    print(
        f"{net.stem}: {len(report.layers)} layers, {'exact' if exact else 'WRONG'}; the host's "
        f"share is {wall:.2f} ms, or {cpu:.2f} ms of CPU, of which the simulated cache takes "
        f"{synced:.2f} (medians of {HOST_RUNS}); the least wall time is {least:.2f} ms"
    )
    return exact and report.paging is None


class Stopwatch:
    """`seconds` adds up the wall time and the CPU time of the functions that it is around."""

    def __init__(self) -> None:
        self.seconds = np.zeros(2)

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            wall, cpu = time.perf_counter(), time.thread_time()
            result = function(*arguments)
            self.seconds += time.perf_counter() - wall, time.thread_time() - cpu
            return result

        return timed


if __name__ == "__main__":
    sys.exit(main())
