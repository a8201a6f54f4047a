"""Steps that go past the other generators': whatever a graph may hold, sensible or not.

They also join any earlier tensors, and new inputs, so the networks become tangles.
"""

import math

import numpy as np

from cnna.graph import Window
from cnna.graph.limits import MAX_WINDOW
from cnna.ops.interpolate import MOST_TAPS
from cnna.ops.remap import ZERO
from tests.random_chains import _few
from tests.random_networks import _activation, _channels, _pick, _smaller

_LARGEST_AREA = 600  # of a map that a step enlarges
_MOST_FAR_OUTPUTS, _MOST_FAR_TAPS = 300, 1500  # for the sake of time


def _any_window(b, t):
    axes = []
    for size in b.shape(t)[1:]:
        kernel = _pick(b.rng, 1, 1, 2, 3, 3, 5, 9, min(size, 17))
        stride, dilation = _pick(b.rng, 1, 1, 1, 2, 3, 5, 20), _pick(b.rng, 1, 1, 1, 2, 4)
        before, after = (_pick(b.rng, 0, 0, 1, kernel // 2, kernel + 2) for _ in range(2))
        missing = max(0, (kernel - 1) * dilation + 1 - size - before - after)
        axes.append((kernel, stride, dilation, before + missing // 2, after + (missing + 1) // 2))
    kernel, stride, dilation, before, after = zip(*axes, strict=True)
    return Window(kernel, stride, dilation, before + after)


def _partner(b, shape):
    """A tensor of this shape: any earlier one, or else a new input."""
    earlier = [name for name in readable(b) if b.shape(name) == shape]
    return _pick(b.rng, *earlier) if earlier and b.rng.random() < 0.85 else b.add_input(shape)


def readable(b):
    """The tensors that an integer layer can read."""
    return [call["name"] for call in b.calls if call.get("quantized", True) and "wide" not in call]


def _divisor(b, number, most):
    return _pick(b.rng, *(each for each in range(1, most + 1) if number % each == 0))


def any_conv(b, t):
    inputs, *size = b.shape(t)
    window, groups = _any_window(b, t), _pick(b.rng, 1, 1, inputs, _divisor(b, inputs, inputs))
    channels = _pick(b.rng, _few(b), _channels(b), inputs) if groups == 1 else groups
    channels *= _pick(b.rng, 1, 1, 2, 5) if 1 < groups < 20 else 1
    shape = (channels, *window.output_size(*size))
    residual = _partner(b, shape) if b.rng.random() < 0.3 else None
    return b.conv(t, channels, window, groups=groups, residual=residual, **_activation(b, channels))


def any_pool_in_drain(b, t):
    t = any_conv(b, t)
    kernel = tuple(_divisor(b, size, 13) for size in b.shape(t)[1:])
    return b.max_pool(t, Window(kernel, kernel))


def _any_max_pool(b, t):
    return b.max_pool(t, _any_window(b, t))


def _any_average_pool(b, t):
    window = _any_window(b, t)
    return b.average_pool(t, window, tuple(_pick(b.rng, 0, pad, pad // 2) for pad in window.pads))


def _any_gather(b, t):
    alike = [name for name in readable(b) if b.shape(name)[1:] == b.shape(t)[1:]]
    names = [t, *(_pick(b.rng, *alike) for _ in range(b.rng.integers(3)))]
    b.rng.shuffle(names)
    total = sum(b.shape(name)[0] for name in names)
    first = int(b.rng.integers(total)) & -_pick(b.rng, 1, 4, 16)
    run = range(first, b.rng.integers(first, total) + 1)
    picks = _pick(b.rng, None, run, b.rng.integers(total, size=_channels(b)))
    return b.gather(names, picks, rescaled=b.rng.random() < 0.3)


def _nested_planes(b, t):
    """Concatenations and splits of whole planes, which lie inside each other."""
    plane = _pick(b.rng, 2, 4, 8, 16)
    parts = [b.conv(t, plane * _pick(b.rng, 1, 1, 2)) for _ in range(2)]
    for _ in range(b.rng.integers(1, 4)):
        first, second = _pick(b.rng, *parts), _pick(b.rng, *parts)
        if b.rng.random() < 0.5:
            parts.append(b.gather([first, second]))
        else:
            total = b.shape(first)[0]
            start = plane * int(b.rng.integers(math.ceil(total / plane)))
            stop = _pick(b.rng, total, min(start + plane, total), start + 1)
            parts.append(b.gather([first], range(start, stop)))
        if b.rng.random() < 0.4:
            parts.append(b.add(parts[-1], _partner(b, b.shape(parts[-1]))))
    return parts[-1]


def _any_add(b, t):
    return b.add(t, _partner(b, b.shape(t)), **_activation(b, b.shape(t)[0]))


def _any_product(b, t):
    shape = tuple(_pick(b.rng, size, size, 1) for size in b.shape(t))
    return b.product(t, _partner(b, shape))


def _any_upsample(b, t):
    factor = _pick(b.rng, 1, 2, 5), _pick(b.rng, 1, 2, 7)
    fits = math.prod((*b.shape(t)[1:], *factor)) <= _LARGEST_AREA
    return b.upsample(t, factor if fits else (1, 1))


def _any_places(b, size, lowest):
    """A few stretches, each with a stride of its own."""
    stretches = [
        b.rng.integers(lowest, size) + _pick(b.rng, 0, 1, 1, 2, 3, -1) * np.arange(length)
        for length in b.rng.integers(1, 8, b.rng.integers(1, 4))
    ]
    return np.clip(np.concatenate(stretches), lowest, size - 1)


def _any_remap(b, t):
    inputs, *size = b.shape(t)
    phases, tables = b.rng.integers(1, 3, 2), []
    for length, count in zip(size, phases, strict=True):
        places = _any_places(b, length, ZERO)
        in_turn, anyhow = np.arange(len(places)) % count, b.rng.integers(count, size=len(places))
        tables.append((places, _pick(b.rng, in_turn, in_turn, anyhow)))
    count = int(b.rng.integers(min(inputs, 20))) + 1
    runs = (b.rng.integers(inputs - count + 1, size=(*phases, 1)) & -4) + np.arange(count)
    return b.remap(t, *tables, _pick(b.rng, runs, b.rng.integers(inputs, size=runs.shape)))


def _any_interpolation(b, t):
    t, axis = _smaller(b, t), int(b.rng.integers(2))
    size = b.shape(t)[1 + axis]
    count = int(b.rng.integers(min(size, MOST_TAPS))) + 1
    starts = _any_places(b, size - count + 1, 0)
    kinds = b.rng.uniform(-0.3, 1, (b.rng.integers(1, 4), count)).round(2)
    return b.interpolate(t, axis, starts, kinds[np.arange(len(starts)) % len(kinds)])


def _any_host_layer(b, t):
    kind = _pick(b.rng, "curve", "softmax", "pair", "floats", "wide")
    if kind == "softmax":
        return b.host("softmax", [t], {"axes": [int(b.rng.integers(3))]})
    if kind == "pair":
        return b.host(_pick(b.rng, "maximum", "multiply"), [t, _partner(b, b.shape(t))])
    if kind == "floats":
        t = b.host("softsign", [t], quantized=False)
    if kind == "wide":
        any_conv(b, t)
        t = b.widened()
    return b.host("tanh", [t])


STEPS = (
    any_conv,
    any_conv,
    any_pool_in_drain,
    _any_max_pool,
    _any_average_pool,
    _any_gather,
    _nested_planes,
    _any_add,
    _any_product,
    _any_upsample,
    _any_remap,
    _any_interpolation,
    _any_host_layer,
)


def up_to(b, most):
    """From 1 on, with every order of magnitude as likely, and `most` itself more so."""
    return int(max(most, 1) ** min(b.rng.uniform(0, 1.15), 1))


def _far_window(b, t, axis):
    size = b.shape(t)[1 + axis]
    kernel = _pick(b.rng, 1, 2, 3, up_to(b, 300))
    dilation = _pick(b.rng, 1, up_to(b, (MAX_WINDOW - 1) // max(kernel - 1, 1)))
    before, after = (_pick(b.rng, 0, up_to(b, MAX_WINDOW)) for _ in range(2))
    room = size + before + after - (kernel - 1) * dilation - 1
    after, room = after + max(-room, 0), max(room, 0)
    outputs = up_to(b, min(_MOST_FAR_OUTPUTS, _MOST_FAR_TAPS // kernel))
    stride = min(room // outputs + 1, MAX_WINDOW)
    order = slice(None, None, 2 * axis - 1)
    steps = ((1, each)[order] for each in (kernel, stride, dilation))
    return Window(*steps, (0, before)[order] + (0, after)[order])


def _far_conv(b, t, axis):
    t = b.conv(t, _few(b), _far_window(b, t, axis))
    kernel = tuple(_divisor(b, size, 300) for size in b.shape(t)[1:])
    return b.max_pool(t, Window(kernel, kernel)) if b.rng.random() < 0.3 else t


def _far_lanewise(b, t, axis):
    return _pick(b.rng, b.depthwise, b.max_pool, b.average_pool)(t, _far_window(b, t, axis))


def _far_places(b, t, axis):
    size = b.shape(t)[1 + axis]
    places = np.arange(b.rng.integers(size), size, up_to(b, size))[:_MOST_FAR_OUTPUTS]
    if b.rng.random() < 0.5:
        return b.interpolate(t, axis, places, np.ones((len(places), 1)))
    return b.remap(t, *(np.arange(b.shape(t)[2 - axis]), places)[:: 2 * axis - 1])


def _far_whole(b, t, axis):
    """A dense layer, or a global pool and an upsampling from that."""
    if math.prod(b.shape(t)) <= _MOST_FAR_TAPS:
        return b.dense(t, _few(b))
    return b.upsample(b.average_pool(t), (1, up_to(b, _MOST_FAR_OUTPUTS))[:: 2 * axis - 1])


FAR = (_far_conv, _far_conv, _far_lanewise, _far_lanewise, _far_places, _far_whole)
