"""The reference against the arithmetic written out as loops over Python integers."""

import itertools
import tracemalloc
from fractions import Fraction
from math import floor

import numpy as np
import pytest

from cnna.graph import Format, Window, reference
from cnna.graph.patches import Patches
from cnna.ops import AveragePool, Conv, Gather, Host, Interpolate, MaxPool, Product, Remap, Upsample
from cnna.ops.conv import exact
from tests.builder import Builder, same
from tests.random_networks import random_network

FORMATS = [Format(2, 14), Format(2, 6), Format(3, 9)]


def plain_rescale(rescale, entry, total, residual=0):
    total += int(rescale.bias[entry]) + residual * int(rescale.residual_multiplier[entry])
    gain = int((rescale.multiplier if total >= 0 else rescale.negative_multiplier)[entry])
    rounded = nearest(total * gain, 2 ** int(rescale.shift[entry]))
    wide = min(max(rounded, -(2**24)), 2**24 - 1)
    if rescale.multiplies:
        rounded = nearest(wide * residual, 2**18)
    elif own := rescale.lookup:
        multiplier, power = int(own.multiplier[entry]), 16 ** int(own.exponent[entry])
        if own.gated:
            rounded = nearest(wide * plain_lookup(own.table, wide * multiplier // power), 2**18)
        else:
            rounded = nearest(multiplier * power * plain_lookup(own.table, wide), 2**18)
    return min(max(rounded, rescale.low), rescale.high)


def plain_lookup(knots, position):
    segment, fraction = divmod(min(max(position + 2**18, 0), 2**19 - 1), 1024)
    left, right = map(int, knots[segment : segment + 2])
    return left + nearest((right - left) * fraction, 1024)


def nearest(numerator, denominator):
    return floor(Fraction(numerator, denominator) + Fraction(1, 2))


def taps(window, row, column):
    for i, j in itertools.product(*map(range, window.kernel)):
        y = row * window.stride[0] + i * window.dilation[0] - window.pads[0]
        x = column * window.stride[1] + j * window.dilation[1] - window.pads[1]
        yield i, j, y, x


def plain_value(graph, layer, inputs, channel, row, column):
    """One output value of one sample."""
    source = inputs[0]
    _, rows, columns = source.shape

    def pixel(c, y, x, padding=0):
        return int(source[c, y, x]) if 0 <= y < rows and 0 <= x < columns else padding

    if isinstance(layer, Upsample):
        return pixel(channel, row // layer.factor[0], column // layer.factor[1])
    if isinstance(layer, Gather):
        planes = [plane for maps in inputs for plane in maps]
        return plain_rescale(
            layer.rescale, channel, int(planes[layer.channels[channel]][row, column])
        )
    if isinstance(layer, Product):
        gate = np.broadcast_to(inputs[1], source.shape)[channel, row, column]
        return plain_rescale(layer.rescale, channel, int(gate), pixel(channel, row, column))
    if isinstance(layer, Remap):
        (y, down), (x, across) = layer.rows[:, row], layer.columns[:, column]
        entry = np.ravel_multi_index((down, across, channel), layer.channels.shape)
        return plain_rescale(layer.rescale, entry, pixel(layer.channels.flat[entry], y, x))
    if isinstance(layer, Interpolate):
        at = (row, column)[layer.axis]
        total = sum(
            int(weight) * pixel(channel, *((row, n) if layer.axis else (n, column)))
            for n, weight in enumerate(layer.taps[at], layer.starts[at])
        )
        return plain_rescale(layer.rescale, channel, total)
    window = list(taps(layer.window, row, column))
    if isinstance(layer, MaxPool):
        return max(pixel(channel, y, x, graph.format.lowest) for _, _, y, x in window)
    if isinstance(layer, AveragePool):
        top, left, bottom, right = layer.counted_pads

        def divisor(position):
            return sum(
                -top <= y < rows + bottom and -left <= x < columns + right
                for _, _, y, x in taps(layer.window, *position)
            )

        divisors = sorted(set(map(divisor, np.ndindex(graph.tensors[layer.output].shape[1:]))))
        total = sum(pixel(channel, y, x) for _, _, y, x in window)
        each = len(layer.rescale) // len(divisors)
        entry = divisors.index(divisor((row, column))) * each + channel % each
        return plain_rescale(layer.rescale, entry, total)
    outputs, depth = layer.weights.shape[:2]
    first = channel // (outputs // layer.groups) * depth
    total = sum(
        int(layer.weights[channel, c, i, j]) * pixel(first + c, y, x)
        for c in range(depth)
        for i, j, y, x in window
    )
    residual = int(inputs[1][channel, row, column]) if len(inputs) == 2 else 0
    return plain_rescale(layer.rescale, channel, total, residual)


def check_against_loops(net, x):
    """Every core layer, at its corners and at random places."""
    values = reference.evaluate(net.graph, net.encode(x), keep_all=True)
    rng = np.random.default_rng(0)
    for layer in net.graph.layers:
        if isinstance(layer, Host):
            continue
        output = values[layer.output]
        assert output.dtype == np.int16
        corners = itertools.product(*({0, size - 1} for size in output.shape))
        for sample, *place in [*corners, *rng.integers(output.shape, size=(24, 4)).tolist()]:
            inputs = [values[name][sample] for name in layer.inputs]
            expected = plain_value(net.graph, layer, inputs, *place)
            assert output[(sample, *place)] == expected, (layer.name, sample, place)


@pytest.mark.parametrize("seed", range(45))
def test_random_networks_equal_plain_loops(seed):
    check_against_loops(*random_network(seed, FORMATS[seed // 15]))


def test_the_largest_sums_are_exact():
    b = Builder(0, (131_000, 1, 1), samples=2)
    b.x[0], b.x[1] = -2, 2
    weights = np.full((1, 131_000, 1, 1), 32767, np.int16)
    feeds = b.fmt.quantize(b.x, 1.0)
    ((_, sums),) = exact.sums(Patches(feeds, Window(), 0), weights, 1)
    assert sums.ravel().tolist() == [131_000 * 32767 * -32768, 131_000 * 32767 * 32767]


@pytest.mark.parametrize("seed", range(15))
def test_block_sizes_change_nothing(seed, monkeypatch):
    net, x = random_network(seed)
    whole = reference.evaluate(net.graph, net.encode(x), keep_all=True)
    monkeypatch.setattr("cnna.graph.pieces.MOST_VALUES", 700)
    monkeypatch.setattr("cnna.ops.conv.exact._WEIGHT_VALUES", 150)
    for keep_all, names in ((True, whole), (False, [port.tensor for port in net.graph.outputs])):
        pieces = reference.evaluate(net.graph, net.encode(x), keep_all)
        assert set(pieces) == set(names)
        for name in names:
            np.testing.assert_array_equal(pieces[name], whole[name])


def test_host_layers_work_on_real_values():
    b = Builder(0, (3, 4, 5))
    middle = b.host("tanh", [b.input])
    last = b.host("tanh", [middle], quantized=False)
    net, x = b.finish(middle, last)
    quantized, real = net.predict(x)
    np.testing.assert_allclose(quantized, np.tanh(np.clip(x, -2, 2)), atol=1e-4)
    np.testing.assert_allclose(real, np.tanh(quantized), atol=1e-6)


def test_wide_padding_costs_no_memory():
    b = Builder(0, (4, 3, 3))
    window = Window((3, 3), (16_000, 16_000), (8_000, 8_000), (16_001,) * 4)
    net, x = b.finish(b.conv(b.conv(b.input, 5, same(3)), 2, window))
    tracemalloc.start()
    check_against_loops(net, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 << 20


def test_random_networks_cover_the_options_with_lively_values():
    seen, saturated = set(), []
    for seed in range(45):
        net, x = random_network(seed)
        values = reference.evaluate(net.graph, net.encode(x), keep_all=True)
        seen.add(("outputs", len(net.graph.outputs)))
        for layer in net.graph.layers:
            output = values[layer.output]
            assert len(np.unique(output)) >= min(output.size // 8, 8), (seed, layer.name)
            saturated.append(np.isin(output, (-32768, 32767)).mean())
            seen.add(type(layer))
            if isinstance(layer, Conv):
                window, rescale = layer.window, layer.rescale
                options = {
                    layer.op: True,
                    "residual": len(layer.inputs) == 2,
                    "dilated": max(window.dilation) > 1,
                    "wide pads": window.pads[0] >= window.extent(0),
                    "negative slope": rescale.negative_multiplier.min() < 0,
                    "capped": rescale.high < 32767,
                    "gated table": rescale.lookup and rescale.lookup.gated,
                    "direct table": rescale.lookup and not rescale.lookup.gated,
                    "1-D": output.shape[2] == 1 < output.shape[3],
                }
                seen.update(name for name, used in options.items() if used)
    assert seen >= {Conv, MaxPool, AveragePool, Gather, Upsample, Host, ("outputs", 2)}
    assert seen >= {Product, Remap, Interpolate}
    assert seen >= {"conv", "depthwise", "dense", "add", *options}
    assert 0.002 < np.mean(saturated) < 0.05
