"""Seeded networks whose maps are tall, so that their layers run in chains, band by band."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

from cnna.compiler import chains, fuse
from cnna.graph import Window
from tests import random_networks as steps
from tests.builder import Q2_14, Builder, same
from tests.random_networks import _activation, _pick, _same_size


def random_chain(seed, fmt=Q2_14, *, width=1):
    """A network and its samples. `width` multiplies the columns, for larger buffers.

    Any 15 seeds in a row use every step. Odd ones have zero points and narrow weights.
    """
    rng = np.random.default_rng([seed, 2])
    shape = (_pick(rng, 1, 3, 5, 9), _pick(rng, 23, 29, 37, 44), width * _pick(rng, 3, 4, 5, 7))
    b = Builder(seed, shape, fmt, samples=_pick(rng, 2, 3), varied=seed % 2 == 1)
    chosen = [_pick(rng, *_STEPS) for _ in range(rng.integers(2, 5))]
    chosen.insert(rng.integers(2), _STEPS[seed % len(_STEPS)])
    trunk = [_same_size(b, b.input, _few(b))]
    for step in chosen:
        trunk.append(step(b, trunk[-1]))
    outputs = [_same_size(b, trunk[-1], _few(b))]
    if rng.random() < 0.3:
        outputs.append(_pick(rng, *trunk[:-1]))
    return b.finish(*outputs)


@contextmanager
def eager_chains(rows):
    """The compiler makes every chain that fits, worth it or not, in bands of at most `rows`."""
    within = chains.Chain.band_within
    with (
        mock.patch.object(fuse, "_SMALLEST_CHAIN", 0),
        mock.patch.object(fuse._JobCosts, "of_chain", return_value=1),
        mock.patch.object(chains.Chain, "band_within", lambda *args: min(within(*args), rows)),
    ):
        yield


def _few(b):
    return _pick(b.rng, 2, 3, 4, 5, 8, 9, 13)


def _conv(b, t):
    channels = _few(b)
    return b.conv(t, channels, steps._window(b, t), **_activation(b, channels))


def _inverted_residual(b, t):
    channels, stride = b.shape(t)[0], _pick(b.rng, 1, 1, 2)
    wide = b.conv(t, _pick(b.rng, 7, 12, 17), relu=True)
    wide = b.depthwise(wide, same(_pick(b.rng, 3, 3, 5, 7), stride), cap=0.8)
    return b.conv(wide, channels, residual=t if stride == 1 else None)


def _basic_block(b, t):
    return _same_size(b, _same_size(b, t, _few(b)), b.shape(t)[0], residual=t)


def _strided_shortcut(b, t):
    channels = _few(b)
    shortcut = b.conv(t, channels, Window(stride=(2, 2)))
    return b.conv(b.conv(t, _few(b), same(3, 2)), channels, same(3), residual=shortcut)


def _dilated_residual(b, t):
    gap = _pick(b.rng, 2, 3)
    window = Window((3, 3), dilation=(gap, gap), pads=(gap,) * 4)
    return b.depthwise(_same_size(b, t, b.shape(t)[0]), window, residual=t)


def _split_and_concat(b, t):
    """As in YOLOv8: the block reads and writes planes of one map."""
    half = _pick(b.rng, 4, 8, 8, 6)
    t = b.conv(t, 2 * half, table="gated")
    parts = [b.gather([t], range(first, first + half)) for first in (0, half)]
    parts.append(b.conv(b.conv(parts[1], half, same(3)), half, same(3), residual=parts[1]))
    return b.conv(b.gather([t, parts[2]] if b.rng.random() < 0.5 else parts), _few(b))


def _branches(b, t):
    sizes = _pick(b.rng, (8, 8, 3), (4, 5, 3))
    branches = [b.conv(t, n, same(kernel)) for n, kernel in zip(sizes, (1, 5, 3), strict=True)]
    return b.conv(b.gather(branches), _few(b))


def _gated(b, t):
    return b.product(t, b.conv(t, _pick(b.rng, 1, b.shape(t)[0]), same(3), table="direct"))


def _pool_in_drain(b, t):
    rows = b.shape(t)[1]
    pool = _pick(b.rng, 2, 3) if rows > 8 else 1
    t = b.conv(t, _few(b), Window((3, 1), pads=(1, 0, 1 + -rows % pool, 0)))
    return b.max_pool(t, Window((pool, 1), (pool, 1)))


_STEPS = (
    _conv,
    _inverted_residual,
    _basic_block,
    _strided_shortcut,
    _dilated_residual,
    _split_and_concat,
    _branches,
    _gated,
    _pool_in_drain,
    steps._depthwise,
    steps._squeeze_excite,
    steps._max_pool,
    steps._average_pool,
    steps._tables,
    steps._upsample,
)
