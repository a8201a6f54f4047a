"""The networks, samples and cores that the machines are compared on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import cnna
from bench.arm.exercise import Case
from cnna.data import read_data_for
from cnna.graph import Window
from cnna.network import Network
from tests.builder import Builder, same
from tests.cores import CONFIGS, format_for
from tests.random_networks import random_network


def makers(seeds: int) -> dict[str, Callable[[Path], Case]]:
    """By name, a function that writes the case's network at a path, and its samples beside it."""
    return {
        "demo": _demo,
        **{
            f"random-{core}-{seed}": partial(_random, core, seed)
            for core in ("4x8", "8x24-8bit")
            for seed in range(seeds)
        },
        "host-operators": _host_operators,
        "paging": _paging,
        "wide-sums": _wide_sums,
        "large-offsets": _large_offsets,
        "largest-map": _largest_map,
    }


def _case(path: Path, core: str, net: Network, x: np.ndarray | None = None, **more: Any) -> Case:
    net.save(path)
    if x is not None:
        more["samples"] = str(path.with_suffix(".npy"))
        np.save(more["samples"], x)
    return {"network": str(path), "config": asdict(CONFIGS[core]), **more}


def _demo(path: Path) -> Case:
    net, images = cnna.load(cnna.demo_folder() / "fashion_vgg.cnna"), cnna.demo_folder() / "images"
    x = read_data_for(net, images).array(2)
    command = ["run", str(path), str(min(images.rglob("*.png")))]
    return _case(path, "pynq-z2", net, x, self_test=True, command=command)


def _random(core: str, seed: int, path: Path) -> Case:
    net, x = random_network(seed, format_for(CONFIGS[core]))
    return _case(path, core, net, x, batch=1 + seed % 2, self_test=seed == 0)


def _host_operators(path: Path) -> Case:
    from tests.train.twins.test_host import CASES

    b = Builder(0, CASES[0][1][0].shape[1:])
    channels = b.shape(b.input)[0]
    signed, positive = b.conv(b.input, channels), b.conv(b.input, channels, relu=True)
    outputs = [
        b.host(op, [signed if a.min() < 0 else positive for a in operands], *more, quantized=False)
        for op, operands, *more in CASES
    ]
    return _case(path, "4x8", *b.finish(*outputs))


def _paging(path: Path) -> Case:
    b = Builder(0, (24, 6, 6))
    t = b.conv(b.conv(b.input, 48, same(3), relu=True), 16, same(3), relu=True)
    net, x = b.finish(b.dense(b.dense(t, 300, relu=True), 100))
    return _case(path, "pynq-z2", net, x, pool_bytes=400_000)


def _wide_sums(path: Path) -> Case:
    """Sums, and counts of taps times values, far beyond 32 bits."""
    b = Builder(0, (4, 260, 260), samples=1)
    bright = b.conv(b.input, 4, cap=0.9, weights=np.full((4, 4, 1, 1), b.fmt.highest, np.int16))
    return _case(path, "pynq-z2", *b.finish(b.average_pool(bright), b.dense(bright, 2)))


def _large_offsets(path: Path) -> Case:
    """Maps of 16 MiB, in buffers that reach across 2 and 4 GiB."""
    b = Builder(0, (16, 512, 1024), samples=1)
    t = b.conv(b.input, 8, Window((2, 2), (31, 63)))
    return _case(path, "pynq-z2", *b.finish(t), batch=2)


def _largest_map(path: Path) -> Case:
    """Only compiled: its input takes the 2 GiB that a map may, and its MACs pass 2**31."""
    stride, side, channels = 256, 4096, 16
    b = Builder(0, (channels, stride, stride), samples=1)
    t = b.conv(b.input, 1024, Window((1, 1), (stride, stride)))
    graph = b.finish(b.conv(t, 1024, same(3)))[0].graph

    def enlarged(part: Any) -> Any:
        depth, *size = part.shape
        return replace(part, shape=(depth, *(n * side // stride for n in size)))

    graph = replace(
        graph,
        tensors={name: enlarged(tensor) for name, tensor in graph.tensors.items()},
        inputs=tuple(map(enlarged, graph.inputs)),
        outputs=tuple(map(enlarged, graph.outputs)),
    )
    return _case(path, "pynq-z2", Network(graph), batch=4)
