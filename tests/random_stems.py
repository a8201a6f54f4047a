"""Seeded networks whose first layer can read a camera's frames, under any window."""

from unittest import mock

import numpy as np

from cnna.compiler import folding
from cnna.graph import Window
from cnna.network import Network, Preprocessing
from tests.builder import POOL_2X2, Builder, same


def random_stem(seed, fmt):
    rng = np.random.default_rng(seed)
    window, size = window_and_size(rng)
    b = Builder(seed, (3, *size), fmt, varied=True)
    y = b.conv(b.input, int(rng.integers(1, 12)), window, relu=True)
    if rng.random() < 0.3:
        y = b.max_pool(y, POOL_2X2)
    y = b.conv(y, 5, same(3))
    return for_pictures(b, y, channels=rng.choice(["rgb", "bgr"]))


def window_and_size(rng):
    kernel, stride = rng.integers(1, 8, 2), rng.choice([1, 1, 2, 2, 2, 3, 4], 2)
    dilation = rng.choice([1, 1, 1, 2], 2)
    pads = rng.integers(0, np.tile(kernel, 2) + 1)  # some reach further than the kernel
    window = Window(*(tuple(each.tolist()) for each in (kernel, stride, dilation, pads)))
    return window, [window.extent(axis) + int(rng.integers(4, 26)) for axis in (0, 1)]


def for_pictures(builder, *outputs, channels="rgb"):
    graph = builder.finish(*outputs)[0].graph
    size = graph.shape(builder.input)[1:]
    steps = Preprocessing(size, "chw", channels, mean=(0.4, 0.5, 0.6), std=(0.3, -0.25, 0.4))
    return Network(graph, steps)


def frames_for(net, count, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, *net.preprocessing.size, 3), "u1")


def eager_frames():
    """The core reads the pixels, however much longer it then takes."""
    return mock.patch.object(folding, "_HOST_LOOKUP_CYCLES", 1e6)
