"""The SystemC model against the RTL and the reference, and its speed against hls4ml's.

    python -m bench.csim agree [NETWORK ...] [--configs NAME ...]
    python -m bench.csim speed

`agree` runs one sample of each small network through all three; bench.performance does so for the
full-size ones. Both commands exit with status 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import cnna
from bench import pretrained, runs
from cnna import demo
from cnna.data import read_data_for
from cnna.graph import Format
from cnna.network import Network
from tests.random_networks import random_network
from tests.shared_data import ROOT as SHARED

DEMO = cnna.demo_folder()
_SMALL = {"plain": 1, "in_lanes": 4, "out_lanes": 8}
CONFIGS = {
    "default": ("q2.14", {}),
    "default-8bit": ("q2.6", {}),
    "plain-4x8": ("q2.14", _SMALL),
    "unfused-8bit": ("q2.6", {"fusion": 0, "depthwise_taps": 1}),
    "fused-4x8": ("q2.14", {**_SMALL, "fusion": 1, "depthwise_taps": 2, "activation_kib": 64}),
}
BACKENDS = ("csim", "rtl")
NETWORKS = ("demo", "random", "shared")
REFUSED = ("nms_inside",)  # shared models that cnna does not import
RANDOM_SEEDS = 30
TOLERANCE = 0.15
VGG16_SECONDS, LEAST_SPEEDUP = 30, 10


def small_networks(group: str, fmt: str) -> Iterator[tuple[str, Network, np.ndarray]]:
    """Each with one sample."""
    if group == "demo":
        net = demo.export_model(fmt)
        yield group, net, read_data_for(net, DEMO / "images").array()[:1]
    elif group == "shared":
        for model in sorted(SHARED.glob("*/*/model.*")):
            if model.suffix in (".onnx", ".h5", ".keras") and model.parent.name not in REFUSED:
                x = np.load(model.with_name("x.npy"))
                yield model.parent.name, cnna.export(model, x, fmt), x[:1]
    else:
        for seed in range(RANDOM_SEEDS):
            net, x = random_network(seed, Format.parse(fmt))
            yield f"random {seed}", net, x[:1]


def same(found: Any, expected: Any) -> bool:
    if isinstance(expected, np.ndarray):
        return np.array_equal(found, expected)
    return all(map(np.array_equal, found, expected))


def agree(options: argparse.Namespace) -> bool:
    passed = True
    for group, config in product(options.networks or NETWORKS, options.configs):
        fmt, overrides = CONFIGS[config]
        for name, net, x in small_networks(group, fmt):
            results = [run_small(net, x, backend, overrides) for backend in BACKENDS]
            passed &= compare(name, config, results)
    return passed


def run_small(net: Network, x: np.ndarray, backend: str, overrides: dict[str, int]) -> dict:
    with cnna.Accelerator(backend=backend, overrides=overrides) as core:
        core.load(net)
        return {"exact": same(core.predict(x), net.predict(x)), "cycles": core.report.cycles}


def compare(name: str, config: str, results: list[dict]) -> bool:
    exact = all(result["exact"] for result in results)
    ours, theirs = (result["cycles"] for result in results)
    error = ours / theirs - 1 if theirs else 0
    print(
        f"{name:28} {config:13} {'exact' if exact else 'DIFFERS':8}"
        f"csim {ours:>12,}  rtl {theirs:>12,}  {error:+.2%}",
        flush=True,
    )
    return exact and abs(error) <= TOLERANCE


def timed(run: Callable[[], Any]) -> tuple[Any, float]:
    """In processor time, which other work on the machine disturbs least."""
    started = time.process_time()
    return run(), time.process_time() - started


def hls4ml_answers(x: np.ndarray) -> tuple[np.ndarray, float]:
    from bench.hls4ml_peer import compiled_demo  # it loads TensorFlow

    images = np.ascontiguousarray(np.moveaxis(x, 1, -1))
    with compiled_demo() as model:
        model.predict(images[:1])  # it reads its weights from text files in the first call
        return timed(lambda: model.predict(images))


def speed(options: argparse.Namespace) -> bool:
    net = cnna.load(DEMO / "fashion_vgg.cnna")
    x = read_data_for(net, DEMO / "images").array()
    with cnna.Accelerator(backend="csim") as core:
        core.load(net)
        core.predict(x[:1])
        ours, our_seconds = timed(lambda: core.predict(x))
        theirs, their_seconds = hls4ml_answers(x)
        speedup = their_seconds / our_seconds
        agreeing = np.count_nonzero(ours.argmax(axis=1) == theirs.argmax(axis=1))
        print(
            f"demo: csim {len(x) / our_seconds:.1f} images/s, hls4ml {len(x) / their_seconds:.2f}: "
            f"{speedup:.0f} times as many. They give {agreeing} of {len(x)} the same class.",
            flush=True,
        )
        net, x = runs.exported("vgg16", "q2.14", options.folder), pretrained.photos()[0][1:2]
        _, loading = timed(lambda: core.load(net))
        y, running = timed(lambda: core.predict(x))
        seconds = loading + running
        print(f"VGG16: {seconds:.1f} s to compile, load and run {core.report.cycles:,} cycles")
    return speedup >= LEAST_SPEEDUP and seconds <= VGG16_SECONDS and same(y, net.predict(x))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=("agree", "speed"))
    parser.add_argument("networks", nargs="*", help=f"of {', '.join(NETWORKS)}; all by default")
    parser.add_argument("--configs", nargs="+", choices=CONFIGS, default=list(CONFIGS))
    parser.add_argument("--folder", type=Path, default=pretrained.CACHE, help="of large models")
    options = parser.parse_args()
    if unknown := set(options.networks) - set(NETWORKS):
        parser.error(f"no such network: {', '.join(sorted(unknown))}")
    sys.exit(not {"agree": agree, "speed": speed}[options.command](options))


if __name__ == "__main__":
    main()
