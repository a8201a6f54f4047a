"""What the tests of sweeps share."""

import json
import time

from tests.builder import Q2_14, Builder, same

# 24 points, with the plain core of pynq-z2 among them.
FEW = [
    *("--board", "pynq-z2", "--until", "estimate", "--set", "plain=1", "--set", "in_lanes=4,8"),
    *("--set", "out_lanes=8..24:8", "--set", "activation_kib=64,256", "--set", "axi_bits=32,64"),
    *("--set", "accumulator_pixels=512", "--set", "clock_mhz=125"),
]
# Enough for a sweep to be caught midway.
MANY = ["--board", "pynq-z2", "--until", "estimate", "--set", "out_lanes=8,16"]


def small_network(path, fmt=Q2_14, channels=24):
    b = Builder(0, (3, 12, 12), fmt, samples=1)
    first = b.max_pool(b.conv(b.input, channels, same(3), relu=True))
    second = b.conv(first, channels, same(3), residual=first)
    b.finish(b.dense(second, 10))[0].save(path)
    return path


def journal(folder):
    """The keys of its whole lines."""
    path = folder / "journal.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    return [json.loads(line)[1] for line in lines if line.endswith("}]")]


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
