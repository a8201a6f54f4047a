"""Networks that are built directly as graphs, with random weights and fitted rescales."""

import math
from dataclasses import replace

import numpy as np

from cnna.graph import Format, Graph, Port, Rescale, Tensor, Window, lookup, tap_counts
from cnna.graph.fixed import MAX_SHIFT, MULTIPLIER_BITS, RESIDUAL_MULTIPLIER_BITS, accumulator_bits
from cnna.graph.layer import may_widen
from cnna.graph.patches import Patches
from cnna.graph.reference import real_values, run_layer
from cnna.network import Network
from cnna.ops import (
    AveragePool,
    Conv,
    Gather,
    Host,
    Interpolate,
    MaxPool,
    Product,
    Remap,
    Upsample,
    host,
)
from cnna.ops.conv import exact

Q2_14 = Format(2, 14)
POINTWISE = Window()
POOL_2X2 = Window((2, 2), (2, 2))


def same(kernel, stride=1):
    """A square window, padded so that stride 1 keeps the map's size."""
    before, after = (kernel - 1) // 2, kernel // 2
    return Window((kernel, kernel), (stride, stride), pads=(before, before, after, after))


def _towards(output, rescale, zero_sums=0):
    """With the output's zero points, and a bias that cancels the sums of the inputs' own."""
    count = len(rescale)
    bias = rescale.bias - np.resize(zero_sums, count)
    return replace(rescale, bias=bias, zero_point=np.resize(output.zero_points, count))


class Builder:
    """Adds layers with random weights, and fits each rescale to the values that `x` gives it.

    Tensors go by name. Values fill the format, and about one in a hundred saturates.
    If it is `varied`, weights get random widths, and maps random zero points where the format
    allows them. More values saturate then.
    """

    def __init__(self, seed, input_shape, fmt=Q2_14, samples=2, *, varied=False):
        self.rng = np.random.default_rng(seed)
        self.fmt, self.varied, self.samples = fmt, varied, samples
        self.layers, self.tensors, self.values, self.inputs = [], {}, {}, {}
        self.input = self.add_input(input_shape)
        self.x = self.inputs[self.input]

    def add_input(self, shape):
        name = f"input_{len(self.inputs)}" if self.inputs else "input"
        tensor = self.tensors[name] = self._tensor(tuple(shape), 1.0)
        peak = 1.01 * self.fmt.highest * self.fmt.step(1.0)
        x = self.rng.uniform(-peak, peak, (self.samples, *shape)).astype(np.float32)
        x += tensor.real(np.zeros(x.shape, np.int16))
        self.inputs[name], self.values[name] = x, tensor.stored(x)
        return name

    def shape(self, tensor):
        return self.tensors[tensor].shape

    def conv(
        self,
        source,
        channels,
        window=POINTWISE,
        *,
        groups=1,
        residual=None,
        relu=False,
        cap=None,
        slope=None,
        table=None,
        weights=None,
        weight_bits=None,
        op=None,
    ):
        """`cap` is a capped ReLU's share of the format's range, and `slope` a leaky ReLU's slope
        (one, or one per channel). `table` is "gated" or "direct". `weights` replaces the random
        ones."""
        in_channels, *size = self.shape(source)
        if weights is None:
            if self.varied and not weight_bits:
                weight_bits = (
                    min(int(self.rng.choice([0, 2, 4, 4, 5, 8, 9])), self.fmt.bits) or None
                )
            weights = self._weights((channels, in_channels // groups, *window.kernel), weight_bits)
        patches = Patches(self.values[source], window, self.tensors[source].zero_points)
        parts = exact.sums(patches, weights, groups)
        sums = np.concatenate([part for _, part in parts], axis=1).reshape(-1, channels)
        added = None
        if residual is not None:
            added = np.moveaxis(self.values[residual], 1, -1).reshape(-1, channels)
        rescale = self._fit(sums, added, slope, self._wide_peak(table))
        if table:
            rescale = replace(rescale, lookup=self._lookup(channels, table))
        output = self._tensor((channels, *window.output_size(*size)), self._scale(channels))
        rescale = _towards(output, rescale)
        if relu or cap is not None:
            low = min(int(output.zero_points.min()), 0)
            rescale = replace(rescale, low=low, high=math.ceil(self.fmt.highest * (cap or 1)))
        op = op or ("depthwise" if 1 < groups == in_channels else "conv")
        inputs = (source,) if residual is None else (source, residual)
        fields = weights, window, groups, rescale
        return self._add(Conv, op, inputs, output, *fields, weight_bits=weight_bits)

    def depthwise(self, source, window, multiplier=1, **options):
        channels = self.shape(source)[0]
        return self.conv(source, channels * multiplier, window, groups=channels, **options)

    def dense(self, source, channels, **options):
        return self.conv(source, channels, Window(self.shape(source)[1:]), op="dense", **options)

    def add(self, source, other, **options):
        return self.depthwise(source, POINTWISE, residual=other, op="add", **options)

    def max_pool(self, source, window=POOL_2X2):
        channels, *size = self.shape(source)
        output = replace(self.tensors[source], shape=(channels, *window.output_size(*size)))
        return self._add(MaxPool, "maxpool", (source,), output, window)

    def average_pool(self, source, window=None, counted_pads=(0, 0, 0, 0)):
        """With no window, the pool is global."""
        channels, *size = self.shape(source)
        window = window or Window(tuple(size))
        divisors = np.unique(np.outer(*tap_counts(window, counted_pads, *size)))
        each = self.rng.uniform(0.8, 1.3, self.tensors[source].steps.size)
        rescale = self._gains(np.outer(1 / np.maximum(divisors, 1), each).ravel())
        output = self._tensor((channels, *window.output_size(*size)), self._scale(), len(each))
        padding = math.prod(window.kernel) * self.tensors[source].zero_points
        rescale = _towards(output, rescale, padding)
        return self._add(AveragePool, "avgpool", (source,), output, window, counted_pads, rescale)

    def gather(self, sources, channels=None, *, rescaled=False):
        """With no `channels`, a concatenation. Unless `rescaled`, the integers pass unchanged."""
        values = np.concatenate([self.values[source] for source in sources], axis=1)
        picks = np.arange(values.shape[1]) if channels is None else np.asarray(channels)
        if rescaled:
            rescale = self._gains(self.rng.uniform(0.5, 1.1, len(picks)))
        else:
            rescale = Rescale.identity(len(picks), self.fmt)
        scale = self._scale() if rescaled else self.tensors[sources[0]].scale
        shape = (len(picks), *values.shape[2:])
        zeros = np.concatenate([self.tensors[name].channel_zero_points for name in sources])[picks]
        output = Tensor.fixed(shape, self.fmt, scale, zeros)
        if rescaled:
            output = self._tensor(shape, scale)
            rescale = _towards(output, rescale, zeros)
        op = "concat" if channels is None else "gather"
        return self._add(Gather, op, tuple(sources), output, picks.astype(np.int64), rescale)

    def upsample(self, source, factor=(2, 2)):
        channels, rows, columns = self.shape(source)
        shape = (channels, rows * factor[0], columns * factor[1])
        output = replace(self.tensors[source], shape=shape)
        return self._add(Upsample, "upsample", (source,), output, factor)

    def product(self, source, gate):
        channels = self.shape(source)[0]
        first, second = (self.tensors[name].channel_zero_points for name in (source, gate))
        products = (self.values[source] - first[:, None, None]) * (
            self.values[gate] - second[:, None, None]
        )
        peak = max(np.quantile(np.abs(products), 0.98), 1) / (1 << lookup.PRODUCT_SHIFT)
        gains = self._gains(self.rng.uniform(0.8, 1.1, channels) * self.fmt.highest / peak)
        output = self._tensor(self.shape(source), self._scale(channels))
        rescale = replace(gains, multiplies=True, residual_zero_point=first.copy())
        return self._add(Product, "mul", (source, gate), output, _towards(output, rescale, second))

    def remap(self, source, rows, columns, channels=None):
        """`rows` and `columns` are the sources alone, or those and the phases."""
        if channels is None:
            channels = np.arange(self.shape(source)[0]).reshape(1, 1, -1)
            rows, columns = ([picks, np.zeros_like(picks)] for picks in (rows, columns))
        tables = [np.array(table, np.int64) for table in (rows, columns, channels)]
        shape = (tables[2].shape[2], tables[0].shape[1], tables[1].shape[1])
        rescale = self._gains(self.rng.uniform(0.5, 1.1, tables[2].size))
        output = self._tensor(shape, self._scale(shape[0]))
        rescale = _towards(output, rescale, self.tensors[source].channel_zero_points[tables[2]])
        return self._add(Remap, "remap", (source,), output, *tables, rescale)

    def interpolate(self, source, axis, starts, taps):
        """`taps` are real, and each row's add up to about 1."""
        shape, one = list(self.shape(source)), 1 << self.fmt.word_bits - 2
        shape[axis + 1] = len(starts)
        tables = np.asarray(starts, np.int64), np.rint(np.asarray(taps) * one).astype(np.int16)
        rescale = self._gains(self.rng.uniform(0.8, 1.3, shape[0]) / one)
        output = self._tensor(tuple(shape), self._scale(shape[0]))
        rescale = _towards(output, rescale, one * self.tensors[source].zero_points)
        return self._add(Interpolate, "resize", (source,), output, axis, *tables, rescale)

    def host(self, op, sources, attributes=None, constants=None, *, quantized=True):
        attributes, constants = attributes or {}, constants or {}
        real = [real_values(self._graph(), name, self.values[name]) for name in sources]
        result = host.run(op, real, attributes, constants)
        peak = float(np.abs(result).max()) or 1.0
        scale = peak / (self.fmt.highest * self.fmt.step(1.0)) if quantized else None
        output = self._tensor(result.shape[1:], scale)
        return self._add(Host, op, tuple(sources), output, attributes, constants)

    def widened(self):
        """Gives the last layer 16-bit results if it can have them, and returns its output."""
        layer = self.layers[-1]
        if self.fmt.word_bits > 8 or not may_widen(layer):
            return layer.output
        rescale, wide, own = layer.rescale, self.fmt.wide, layer.rescale.lookup
        rescale = replace(
            rescale,
            shift=rescale.shift if own and not own.gated else np.maximum(rescale.shift - 8, 0),
            lookup=own and replace(own, exponent=own.exponent + 2),
            zero_point=np.zeros_like(rescale.zero_point),
            low=wide.lowest if rescale.low == self.fmt.lowest else rescale.low * 255,
            high=wide.highest if rescale.high == self.fmt.highest else rescale.high * 255,
        )
        scales = self.tensors[layer.output].steps
        self.tensors[layer.output] = Tensor.fixed(self.shape(layer.output), wide, scales)
        return self._append(replace(self.layers.pop(), rescale=rescale))

    def finish(self, *outputs):
        """The network with these outputs, and the samples that it was fitted on."""
        x = self.x if len(self.inputs) == 1 else list(self.inputs.values())
        return Network(self._graph(outputs)), x

    def _graph(self, outputs=()):
        def port(name):
            return Port(name, name, self.shape(name), tuple(range(len(self.shape(name)))))

        inputs, outputs = tuple(map(port, self.inputs)), tuple(map(port, outputs))
        return Graph(self.fmt, dict(self.tensors), tuple(self.layers), inputs, outputs)

    def _add(self, kind, op, inputs, output, *fields, **options):
        name = f"{op}_{len(self.layers)}"
        self.tensors[name] = output
        return self._append(kind(name, op, inputs, name, *fields, **options))

    def _append(self, layer):
        self.layers.append(layer)
        self.values[layer.output] = run_layer(self._graph(), layer, self.values)
        return layer.output

    def _tensor(self, shape, scales, entries=None):
        """With one zero point or with `entries`, by default one for each channel."""
        if not self.varied:
            return Tensor.fixed(shape, self.fmt, scales)
        low, high = self.fmt.zero_point_range
        each = self.rng.integers(2 * low, 2 * high + 1, entries or shape[0]) * 2 // 3
        each = each.clip(low, high)  # so that both ends come up often
        zero_points = (0, low, each[0], each, each)[self.rng.integers(5)]
        return Tensor.fixed(shape, self.fmt, scales, zero_points)

    def _scale(self, channels=None):
        return self.rng.uniform(0.5, 2, channels)

    def _wide_peak(self, table):
        """What the rescale's results should reach, for the outputs to fill the format."""
        if table == "direct":
            return 1.1 * lookup.CENTRE
        return self.fmt.highest * (1 << lookup.PRODUCT_SHIFT - 15 if table else 1)

    def _lookup(self, channels, table):
        """A jagged table, in which no knot could stand for its neighbour."""
        steepest = (1 << lookup.SLOPE_BITS - 1) - 1
        walk = np.cumsum(self.rng.integers(-steepest, steepest + 1, lookup.SEGMENTS + 1))
        knots = np.abs(walk % (4 * 32767) - 2 * 32767) - 32767  # folded back at both ends
        wanted = self.rng.uniform(0.7, 1.2, channels) * self.rng.choice([1, 1, -1], channels)
        base, most = 1 << lookup.EXPONENT_STEP, 1 << MULTIPLIER_BITS - 1
        if table == "gated":
            wanted *= lookup.CENTRE / self._wide_peak(table)
            room = int(math.log(most / np.abs(wanted).max(), base))
            exponent = self.rng.integers(max(room - 1, 0), room + 1, channels)
            multiplier = wanted * base**exponent
        else:
            exponent = self.rng.integers(1 + (self.fmt.bits > 8), size=channels)
            exponent += self.fmt.bits > 8
            multiplier = wanted * self._wide_peak("gated") / base**exponent
        whole = np.clip(np.rint(multiplier), -most, most - 1).astype(np.int64)
        return lookup.Lookup(knots.astype(np.int16), table == "gated", whole, exponent)

    def _weights(self, shape, bits=None):
        # Sums get a quarter of the accumulator's range; bias and residual share the rest.
        room = 1 << accumulator_bits(self.fmt.word_bits) - 2 - self.fmt.bits
        peak = max(1, min(self.fmt.highest, room // math.prod(shape[1:])))
        half = 1 << (bits or self.fmt.bits) - 1
        low, high = max(-peak, -half), min(peak, half - 1)
        weights = self.rng.integers(low, high + 1, shape, dtype=np.int16)
        weights[weights == 0] = high  # a zero would hide a tap that a core drops
        return weights

    def _gains(self, gains, slope=None):
        """A rescale that multiplies by `gains`, with multipliers of 12 to 15 bits."""
        slopes = np.broadcast_to(1.0 if slope is None else slope, gains.shape)
        gains = np.minimum(gains, 1 << MULTIPLIER_BITS - 3)  # constant sums ask for any gain
        bits = MULTIPLIER_BITS - 1 - self.rng.integers(0, 4, len(gains))
        exponents = np.frexp(gains * np.maximum(1, np.abs(slopes)))[1]
        shift = np.clip(bits - exponents, 0, MAX_SHIFT).astype(np.int64)
        positive, negative = (np.trunc(g * 2.0**shift) for g in (gains, gains * slopes))
        return replace(
            Rescale.identity(len(gains), self.fmt),
            multiplier=positive.astype(np.int64),
            negative_multiplier=negative.astype(np.int64),
            shift=shift,
        )

    def _fit(self, sums, residual, slope, highest):
        """`sums` and `residual` are (values, channels)."""
        channels = sums.shape[1]
        residual_multiplier = np.zeros(channels, np.int64)
        if residual is not None:
            share = self.rng.uniform(0.5, 1.5, channels) * self.rng.choice([1, 1, 1, -1], channels)
            ratio = share * max(sums.std(), 1) / max(residual.std(), 1)
            room = 1 << accumulator_bits(self.fmt.word_bits) - 3 - self.fmt.bits
            most = min(room, (1 << RESIDUAL_MULTIPLIER_BITS - 1) - 1)
            residual_multiplier = np.clip(np.rint(ratio), -most, most).astype(np.int64)
            sums = sums + residual * residual_multiplier
        # Centring a channel on very few values would cancel them.
        centre = sums.mean(axis=0) if len(sums) >= 8 else 0
        spread = max((sums - centre).std(), 1)
        bias = np.rint(self.rng.uniform(-0.3, 0.6, channels) * spread - centre)
        peak = max(np.quantile(np.abs(sums + bias), 0.98), 1)
        gains = self.rng.uniform(0.8, 1.1, channels) * highest / peak
        return replace(
            self._gains(gains, slope),
            bias=bias.astype(np.int64),
            residual_multiplier=residual_multiplier,
        )
