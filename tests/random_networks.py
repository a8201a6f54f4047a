"""Seeded networks, built directly as graphs, for holding any backend to the reference."""

import math

import numpy as np

from cnna.graph import Window
from cnna.ops.remap import ZERO
from tests.builder import Q2_14, Builder, same


def random_network(seed, fmt=Q2_14, *, varied=False):
    """A small network of awkward sizes, and its samples. Any 15 seeds in a row use every step.

    A `varied` one has narrow weights, and at up to 8 bits zero points and wide results too.
    """
    rng = np.random.default_rng([seed, 1])
    rows = 1 if rng.random() < 0.15 else _pick(rng, 5, 7, 9, 11, 13, 14)
    columns = _pick(rng, 29, 37, 53) if rows == 1 else _pick(rng, 5, 7, 10, 11, 13, 17)
    shape = (_pick(rng, 1, 2, 3, 3, 5, 11, 19), rows, columns)
    b = Builder(seed, shape, fmt, samples=_pick(rng, 1, 2, 2, 3), varied=varied)
    steps = [_pick(rng, *_STEPS) for _ in range(rng.integers(2, 5))]
    for step in _STEPS[seed % 15 :: 15]:
        steps.insert(rng.integers(2), step)
    trunk = [b.input]
    for step in steps:
        trunk.append(step(b, trunk[-1]))
    outputs = [_head(b, trunk[-1])]
    if rng.random() < 0.3:
        outputs.append(_pick(rng, *trunk[1:-1]))
    if varied:
        _WIDENING[seed % len(_WIDENING)](b, _same_size(b, _pick(rng, *trunk), _channels(b)))
        outputs.append(b.widened())
    return b.finish(*outputs)


def _pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def _channels(b):
    return _pick(b.rng, 1, 3, 5, 7, 9, 13, 16, 17, 23, 35, 67)


def _activation(b, channels):
    return _pick(
        b.rng,
        {},
        {"relu": True},
        {"relu": True},
        {"cap": b.rng.uniform(0.5, 0.9)},
        {"slope": b.rng.uniform(0.05, 0.4)},
        {"slope": b.rng.uniform(-1.2, 1.2, channels)},
        {"table": _pick(b.rng, "gated", "direct")},
    )


def _window(b, source, *, pooling=False):
    """Any window that fits. A pool's is undilated more often, and its pads stay within it."""
    axes = []
    for size in b.shape(source)[1:]:
        if size == 1 and b.rng.random() < 0.8:
            axes.append((1, 1, 1, 0, 0))
            continue
        kernel = _pick(b.rng, 2, 2, 3, 3, 4) if pooling else _pick(b.rng, 1, 2, 3, 3, 3, 4, 5, 7)
        stride = _pick(b.rng, 1, 1, 2, 2, 3) if size > 6 else 1
        dilation = _pick(b.rng, 1, 1, 1, 2, 1 if pooling else 3) if size > 3 else 1
        extent = (kernel - 1) * dilation + 1
        widest = kernel - 1 if pooling else _pick(b.rng, 0, extent // 2, extent // 2, extent + 1)
        before, after = (int(pad) for pad in b.rng.integers(0, widest + 1, 2))
        missing = max(0, extent + (size > 2) - size - before - after)
        axes.append((kernel, stride, dilation, before + missing // 2, after + (missing + 1) // 2))
    kernel, stride, dilation, before, after = zip(*axes, strict=True)
    return Window(kernel, stride, dilation, before + after)


def _conv_to(b, source, channels, window=None, **options):
    window = window or _window(b, source)
    return b.conv(source, channels, window, **options, **_activation(b, channels))


def _same_size(b, source, channels, **options):
    return _conv_to(b, source, channels, same(_pick(b.rng, 1, 1, 2, 3)), **options)


def _conv(b, t):
    return _conv_to(b, t, _channels(b))


def _grouped(b, t):
    groups = _pick(b.rng, 2, 3, 4)
    t = _same_size(b, t, groups * _pick(b.rng, 2, 3, 5, 8, 17))
    return _conv_to(b, t, groups * _pick(b.rng, 1, 3, 7, 16), groups=groups)


def _depthwise(b, t):
    channels = b.shape(t)[0]
    return _conv_to(b, t, channels, groups=channels)


def _depthwise_multiplied(b, t):
    channels = _pick(b.rng, 2, 3, 7, 17)
    t = _same_size(b, t, channels)
    return _conv_to(b, t, channels * _pick(b.rng, 2, 3), groups=channels)


def _residual(b, t):
    channels = b.shape(t)[0]
    if b.rng.random() < 0.25:
        return _same_size(b, _same_size(b, t, channels), channels, groups=channels, residual=t)
    return _same_size(b, _same_size(b, t, _channels(b)), channels, residual=t)


def _add(b, t):
    channels = b.shape(t)[0]
    return b.add(_same_size(b, t, channels), t, **_activation(b, channels))


def _conv_and_pool(b, t):
    channels = _channels(b)
    shortcut = _same_size(b, t, channels) if b.rng.random() < 0.3 else None
    t = _same_size(b, t, channels, residual=shortcut)
    kernel = tuple(min(2, size) for size in b.shape(t)[1:])
    return b.max_pool(t, Window(kernel, kernel))


def _max_pool(b, t):
    return b.max_pool(t, _window(b, t, pooling=True))


def _average_pool(b, t):
    window = _window(b, t, pooling=True)
    some = tuple(int(b.rng.integers(pad + 1)) for pad in window.pads)
    return b.average_pool(t, window, _pick(b.rng, (0, 0, 0, 0), window.pads, some))


def _aligned_concat(b, t):
    return b.gather([_same_size(b, t, n) for n in (_pick(b.rng, 16, 32), _channels(b))])


def _concat(b, t):
    branches = [t, *(_same_size(b, t, _pick(b.rng, 3, 5, 18)) for _ in range(b.rng.integers(1, 3)))]
    return b.gather(branches[:: _pick(b.rng, 1, -1)], rescaled=b.rng.random() < 0.5)


def _split(b, t):
    channels = _pick(b.rng, 7, 21, 37)
    cut = _pick(b.rng, channels // 2, min(16, channels - 1))
    t = _same_size(b, t, channels)
    kept, changed = b.gather([t], range(cut)), b.gather([t], range(cut, channels))
    return b.gather([kept, _same_size(b, changed, _channels(b))])


def _shuffle(b, t):
    groups, each = _pick(b.rng, 2, 3), _pick(b.rng, 3, 7, 11)
    order = np.arange(groups * each).reshape(groups, each).T.ravel()
    return b.gather([_same_size(b, t, groups * each)], order, rescaled=b.rng.random() < 0.3)


def _upsample(b, t):
    return b.upsample(_smaller(b, t), _pick(b.rng, (2, 2), (2, 2), (1, 3), (3, 2), (2, 1)))


def _tables(b, t):
    channels = _channels(b)
    t = b.conv(t, channels, _window(b, t), table="gated")
    return b.add(b.conv(t, channels, same(3), table="direct"), t, table="gated")


def _squeeze_excite(b, t):
    squeezed = b.conv(b.average_pool(t), _channels(b), relu=True)
    return b.product(t, b.conv(squeezed, b.shape(t)[0], table="direct"))


def _product(b, t):
    return b.product(t, b.conv(t, b.shape(t)[0]))


def _broadcast_product(b, t):
    """With a gate for each pixel, and then one for each row or column."""
    channels, rows, columns = b.shape(t)
    t = b.product(t, b.conv(t, 1, same(3)))
    line = _pick(b.rng, (rows, 1), (1, columns))
    return b.product(t, b.conv(t, _pick(b.rng, 1, channels), Window(line)))


def _borders_and_slices(b, t):
    def picks(size):
        before, after = b.rng.integers(0, 4, 2)
        mode = _pick(b.rng, {"mode": "reflect"}, {"mode": "edge"}, {"constant_values": ZERO})
        padded = np.pad(np.arange(size), (before, after), **mode)
        return padded[:: _pick(b.rng, 1, 1, -1, 2, 3)]

    return b.remap(t, *map(picks, b.shape(t)[1:]))


def _smaller(b, t):
    if math.prod(b.shape(t)[1:]) > 200:
        return _conv_to(b, t, _channels(b), same(3, stride=2))
    return t


def _pixel_shuffle(b, t):
    factors, channels = _pick(b.rng, (2, 2), (2, 2), (1, 3), (3, 2)), _pick(b.rng, 1, 3, 8, 17)
    t = _same_size(b, _smaller(b, t), channels * math.prod(factors))
    order = np.arange(b.shape(t)[0])
    order = _pick(
        b.rng, order.reshape(*factors, -1), np.moveaxis(order.reshape(-1, *factors), 0, -1)
    )
    sizes = zip(b.shape(t)[1:], factors, strict=True)
    return b.remap(t, *(np.divmod(np.arange(size * by), by) for size, by in sizes), order)


def _bilinear(b, t):
    t = _smaller(b, t)
    for axis, size in enumerate(b.shape(t)[1:]):
        if size > 1:
            factor = _pick(b.rng, 2, 2, 3)
            centred = np.clip((np.arange(size * factor) + 0.5) / factor - 0.5, 0, size - 1)
            places = _pick(b.rng, centred, np.linspace(0, size - 1, size * factor))
            starts = np.minimum(places.astype(int), size - 2)
            t = b.interpolate(t, axis, starts, np.stack([1 - places + starts, places - starts], 1))
    return t


def _on_host(b, t):
    t = b.host(_pick(b.rng, "tanh", "sigmoid"), [_same_size(b, t, _channels(b))])
    return _same_size(b, t, _channels(b))


def _head(b, t):
    kind = _pick(b.rng, "map", "dense", "pooled")
    if kind == "pooled":
        t = b.average_pool(t)
    if kind != "map":
        for channels in _pick(b.rng, [11], [37, 10]):
            t = b.dense(t, channels, **_activation(b, channels))
    return b.host("tanh", [t], quantized=False) if b.rng.random() < 0.15 else t


# These end in a layer that can have wide results.
_WIDENING = (
    *(_conv, _grouped, _depthwise, _residual, _add),
    *(_average_pool, _tables, _product, _bilinear),
)
_STEPS = (
    _conv,
    _grouped,
    _depthwise,
    _depthwise_multiplied,
    _residual,
    _add,
    _conv_and_pool,
    _max_pool,
    _average_pool,
    _aligned_concat,
    _concat,
    _split,
    _shuffle,
    _upsample,
    _on_host,
    _tables,
    _squeeze_excite,
    _product,
    _broadcast_product,
    _borders_and_slices,
    _pixel_shuffle,
    _bilinear,
)
