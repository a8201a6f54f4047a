"""What a stream gains over a loop of `predict`, its memory, and the host's time for a frame.

    python -m bench.streams [NET.cnna] [--frames N]

The core is a stand-in that computes nothing, and is busy for as long as the host works on a frame.
The host waits for it without sleeping, so the thread's CPU time serves as a clock that other
programs cannot stretch. NET is by default the demo's; one without a preprocessing gets ImageNet's
mean and deviation. Exits with status 1 if the gain is below 1.7, or memory grows by 1 MB.
"""

from __future__ import annotations

import argparse
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np

import cnna
from bench.usage import resident_bytes
from cnna.hardware.registers import Control, Register
from cnna.network import Preprocessing
from cnna.runtime.devices.simulator import Simulator

LEAST_GAIN, MOST_GROWTH_BYTES = 1.7, 1e6
ROUNDS, ROUND_FRAMES, SETTLING_FRAMES = 9, 100, 500
CAMERA = (480, 640, 3)


class StandIn:
    """Takes the place of a simulator's registers. A run lasts `seconds`, waited for or not."""

    def __init__(self) -> None:
        self.seconds = self._end = 0.0

    def read(self, offset: int) -> int:
        idle = offset == Register.CONTROL and time.thread_time() >= self._end
        return Control.IDLE if idle else 0

    def write(self, offset: int, value: int) -> None:
        if offset == Register.CONTROL:
            self._end = time.thread_time() + self.seconds

    def in_place(self) -> Any:
        return mock.patch.multiple(Simulator, read=self.read, write=self.write, pause=lambda _: 0)


def camera(count: int, shape: tuple[int, ...] = CAMERA) -> Iterator[np.ndarray]:
    frame = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    return (frame.copy() for _ in range(count))


def frame_seconds(run: Callable[[Iterable[Any]], Iterable[Any]], frames: Iterable[Any]) -> float:
    started = time.thread_time()
    count = sum(1 for _ in run(frames))
    return (time.thread_time() - started) / count


def gain(accelerator: cnna.Accelerator, core: StandIn, starts: int) -> float:
    """Each round times the host anew, since a machine's pace drifts."""

    def loop(frames: Iterable[Any]) -> Iterator[Any]:
        return map(accelerator.predict, frames)

    rounds = []
    for _ in range(ROUNDS):
        core.seconds = 0
        host = frame_seconds(loop, camera(ROUND_FRAMES))
        core.seconds = host / starts
        times = [frame_seconds(run, camera(ROUND_FRAMES)) for run in (loop, accelerator.stream)]
        rounds.append([host, *times, times[0] / times[1]])
    host, looped, streamed, ratio = np.median(rounds, axis=0)
    ratios = [each[-1] for each in rounds]
    print(
        f"host and stand-in take {host * 1e3:.2f} ms each for a 640x480 frame: a loop of predict "
        f"gives {1 / looped:.0f} frames a second, and a stream {1 / streamed:.0f}\n"
        f"gain: {ratio:.2f} (median of {ROUNDS} rounds, {min(ratios):.2f} to {max(ratios):.2f})"
    )
    return float(ratio)


def growth(accelerator: cnna.Accelerator, frames: int) -> int:
    answers = enumerate(accelerator.stream(camera(SETTLING_FRAMES + frames + 1)))
    sizes = [resident_bytes() for n, _ in answers if n >= SETTLING_FRAMES and n % 100 == 0]
    print(
        f"resident memory over {frames:,} frames: {sizes[0] / 1e6:.2f} MB at first, "
        f"{sizes[-1] / 1e6:.2f} at last, and {max(sizes) / 1e6:.2f} at most"
    )
    return sizes[-1] - sizes[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net", nargs="?", default=cnna.demo_folder() / "fashion_vgg.cnna")
    parser.add_argument("--frames", type=int, default=10_000, help="for the memory")
    args = parser.parse_args()
    warnings.simplefilter("ignore", cnna.RunWarning)  # the frames are noise
    net = cnna.load(args.net)
    steps = net.preprocessing or Preprocessing.for_input(net.graph.inputs[0].shape, "keras-torch")
    own_size, core = (*steps.size, steps.depth), StandIn()
    with cnna.Accelerator(backend="csim") as accelerator:
        accelerator.load(replace(net, preprocessing=steps))
        with core.in_place():
            alone = frame_seconds(accelerator.stream, camera(1000, own_size))
            print(f"the host takes {alone * 1e3:.3f} ms for a frame of the network's own size")
            grown = growth(accelerator, args.frames)
            gained = gain(accelerator, core, accelerator.report.starts or 1)
    return int(gained < LEAST_GAIN or grown >= MOST_GROWTH_BYTES)


if __name__ == "__main__":
    sys.exit(main())
