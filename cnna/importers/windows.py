"""Convolution, dense and pooling layers, for any importer.

Maps are (1, channels, columns) or (1, channels, rows, columns). With `channels_last` the channel
axis comes last in the input and in the result; weights keep the order that each function names.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cnna.graph import Weighted, Window, limits, tap_counts
from cnna.graph.scaling import Follows
from cnna.importers import places
from cnna.importers.builder import Builder, Value
from cnna.importers.imported import Unsupported
from cnna.importers.refusals import THREE_SPATIAL_AXES
from cnna.ops import AveragePool, Conv, Host, MaxPool

# "valid", "same" (any odd pad at the end), "same_lower", "causal", or all starts then all ends.
Padding = str | Sequence[int]
Steps = Sequence[int] | None


def conv(
    x: Value,
    weights: np.ndarray,
    bias: np.ndarray | None = None,
    *,
    strides: Steps = None,
    dilations: Steps = None,
    padding: Padding = "valid",
    groups: int = 1,
    channels_last: bool = False,
) -> Value:
    """`weights` is (out channels, in channels / groups, *kernel)."""
    groups = operator.index(groups)  # 1.0 would pass every check here, and fail much later
    site = _Site.of(x, weights.shape[2:], strides, dilations, padding, channels_last)
    channels = site.builder.shapes[site.tensor][0]
    if groups < 1 or channels != weights.shape[1] * groups or len(weights) % groups:
        raise ValueError(f"weights {weights.shape} in {groups} groups meet {channels} channels")
    if site.padding_value() == 0:
        site = site.with_padding_folded()
    weights = weights.reshape(*weights.shape[:2], -1, weights.shape[-1])
    return site.add(
        Conv,
        "depthwise" if groups == channels > 1 else "conv",
        len(weights),
        weights=np.ascontiguousarray(
            weights.swapaxes(2, 3) if site.turned else weights, np.float32
        ),
        bias=_bias(bias, len(weights)),
        groups=groups,
    )


def conv_transpose(
    x: Value,
    weights: np.ndarray,
    bias: np.ndarray | None,
    *,
    strides: Sequence[int],
    dilations: Sequence[int],
    start: Sequence[int],
    size: Sequence[int],
    groups: int = 1,
    channels_last: bool = False,
) -> Value:
    """`weights` is (in channels, out channels / groups, *kernel).

    The result is `size` positions of the full output, from `start` on. It is computed as one
    convolution for each phase of the stride, interleaved.
    """
    x = x.moveaxis(-1, 1) if channels_last else x
    rank, channels = x.ndim - 2, weights.shape[1] * groups
    by_group = weights.reshape(groups, -1, *weights.shape[1:]).swapaxes(1, 2)
    kernel = by_group.reshape(channels, -1, *weights.shape[2:])
    taps, before, after, crop = [], [], [], []
    for axis, (stride, dilation) in enumerate(zip(strides, dilations, strict=True)):
        early = max(-(start[axis] // stride), 0)  # positions before the first input's reach
        taps.append((kernel.shape[axis + 2] - 1) * dilation // stride + 1)
        positions = -(-(start[axis] + size[axis]) // stride)
        before.append(taps[-1] - 1 + early)
        after.append(max(positions - x.shape[axis + 2], 0))
        crop.append(slice(start[axis] + early * stride, start[axis] + early * stride + size[axis]))
    limits.check_weight_count(math.prod((*kernel.shape[:2], *taps, *strides)))
    spread = np.zeros((*kernel.shape[:2], *np.multiply(taps, strides)), np.float32)
    used = [slice(0, k * d, d) for k, d in zip(kernel.shape[2:], dilations, strict=True)]
    spread[(slice(None), slice(None), *used)] = kernel
    split = spread.reshape(*kernel.shape[:2], *np.ravel([taps, strides], order="F"))
    phases = split.transpose(0, *range(3, 2 + 2 * rank, 2), 1, *range(2, 2 + 2 * rank, 2))
    phases = np.flip(phases.reshape(-1, kernel.shape[1], *taps), tuple(range(2, 2 + rank)))
    biases = _bias(bias, channels).repeat(math.prod(strides))
    y = conv(x, phases, biases, padding=before + after, groups=groups)
    woven = [axis for a in range(rank) for axis in (2 + rank + a, 2 + a)]
    full = np.multiply(y.shape[2:], strides)
    y = y.reshape((1, channels, *strides, *y.shape[2:])).transpose((0, 1, *woven))
    y = y.reshape((1, channels, *full)).view(lambda index: index[(slice(None), slice(None), *crop)])
    return y.moveaxis(1, -1) if channels_last else y


def dense(x: Value, weights: np.ndarray, bias: np.ndarray | None = None) -> Value:
    """Multiply along the last axis. `weights` is (outputs, inputs)."""
    if weights.ndim != 2 or x.shape[-1:] != weights.shape[1:]:
        raise ValueError(f"weights {weights.shape} meet an input of shape {x.shape}")
    builder, last = x.builder, x.ndim - 1
    shape = (*x.shape[:-1], len(weights))
    if x.size == x.shape[-1]:
        # Whatever the order of the vector, the weights can follow the stored one.
        index, first, place = np.unique(x.index.ravel(), return_index=True, return_inverse=True)
        plane = x.stored_shape[1:]
        whole_maps = len(plane) == 2 and len(index) % math.prod(plane) == 0
        kernel = (plane[0], plane[1]) if whole_maps else (1, 1)
        tensor = builder.store(x, index.reshape(-1, *kernel))
        if len(index) < x.size:  # the weights of a repeated value add up
            summed = np.zeros((len(index), len(weights)), np.float32)
            np.add.at(summed, place, weights.T)
            weights = summed.T
        elif not places.is_whole(first, first.shape):
            weights = weights.take(first, axis=1)
        layout: places.Layout = ((last,), (), ())
    else:
        layout = x.layout_with_channels(last)
        tensor, kernel = x.store(layout), (1, 1)
    output = builder.add(
        Conv,
        "dense",
        [tensor],
        weights=np.ascontiguousarray(weights, np.float32).reshape(len(weights), -1, *kernel),
        bias=_bias(bias, len(weights)),
        window=Window(kernel),
    )
    return builder.value(output, shape, layout)


def pool(
    x: Value,
    kernel: Sequence[int],
    *,
    average: bool,
    strides: Steps = None,
    dilations: Steps = None,
    padding: Padding = "valid",
    ceil_mode: bool = False,
    count_padding: bool = False,
    channels_last: bool = False,
) -> Value:
    """Max or average pooling. With `ceil_mode` the last window may overhang the padded map."""
    site = _Site.of(x, kernel, strides, dilations, padding, channels_last)
    channels, *size = site.builder.shapes[site.tensor]
    counted = np.multiply(site.window.pads, count_padding)
    if ceil_mode:
        site = replace(site, window=_rounded_up(site.window, size))
    if not _always_reads(site.window, counted if average else (0, 0, 0, 0), size):
        raise Unsupported("some of its windows lie wholly in the padding. Use less padding")
    if site.window == Window():  # PyTorch's adaptive pools often come to this
        return x
    value = site.padding_value()
    if average:
        if value == 0 and np.array_equal(counted, site.window.pads):
            site = site.with_padding_folded()
            counted = np.array(site.window.pads)
        return site.add(AveragePool, "avgpool", channels, counted_pads=tuple(counted.tolist()))
    if value is not None and value <= 0:
        folded = site.with_padding_folded()
        never_wins = value == -math.inf or _never_negative(site.builder, folded.tensor)
        inner = site.builder.shapes[folded.tensor][1:]
        if never_wins and _always_reads(folded.window, (0, 0, 0, 0), inner):
            site = folded
    return site.add(MaxPool, "maxpool", channels)


@dataclass(frozen=True)
class _Site:
    """A window over a stored map. If `turned`, the stored rows are the framework's columns."""

    builder: Builder
    tensor: str
    window: Window
    turned: bool
    rank: int
    channels_last: bool

    @classmethod
    def of(
        cls,
        x: Value,
        kernel: Sequence[int],
        strides: Steps,
        dilations: Steps,
        padding: Padding,
        channels_last: bool,
    ) -> _Site:
        rank = len(kernel)
        if rank > 2:
            raise Unsupported(THREE_SPATIAL_AXES)
        if rank == 0 or x.ndim != rank + 2:
            raise ValueError(f"a kernel of shape {tuple(kernel)} meets an input of shape {x.shape}")
        if x.shape[0] != 1:
            raise Unsupported("it takes several maps from one sample. Export the inner model alone")
        x = x.moveaxis(-1, 1) if channels_last else x
        window = _window(x.shape[2:], kernel, strides, dilations, padding)
        index = x.index.reshape(x.shape[1], -1, x.shape[-1])
        turned = (
            places.channel_picks(index, x.stored_shape) is None
            and places.channel_picks(index.swapaxes(1, 2), x.stored_shape) is not None
        )
        if turned:
            top, left, bottom, right = window.pads
            pairs = (window.kernel[::-1], window.stride[::-1], window.dilation[::-1])
            index, window = index.swapaxes(1, 2), Window(*pairs, (left, top, right, bottom))
        limits.check_window(x.builder.layer_name, window, (index.shape[1], index.shape[2]))
        return cls(x.builder, x.builder.store(x, index), window, turned, rank, channels_last)

    def padding_value(self) -> float | None:
        """If the map is another one with a constant border, that constant."""
        pad = self.builder.producers.get(self.tensor)
        if not isinstance(pad, Host) or pad.op != "pad" or "value" not in pad.constants:
            return None
        in_channels = pad.attributes["before"][0] or pad.attributes["after"][0]
        return None if in_channels else pad.constants["value"].item()

    def with_padding_folded(self) -> _Site:
        pad = self.builder.producers[self.tensor]
        assert isinstance(pad, Host)
        border = pad.attributes["before"][1:] + pad.attributes["after"][1:]
        pads = tuple(np.add(self.window.pads, border).tolist())
        return replace(self, tensor=pad.inputs[0], window=replace(self.window, pads=pads))

    def add(self, kind: type, op: str, channels: int, **fields: Any) -> Value:
        size = self.window.output_size(*self.builder.shapes[self.tensor][1:])
        tensor = self.builder.add(kind, op, [self.tensor], window=self.window, **fields)
        index = places.in_order((1, channels, *size))
        index = index.swapaxes(2, 3) if self.turned else index
        index = index[:, :, 0] if self.rank == 1 else index
        y = Value(self.builder, tensor, index, self.builder.layer_name)
        return y.moveaxis(1, -1) if self.channels_last else y


def _window(
    size: Sequence[int], kernel: Sequence[int], strides: Steps, dilations: Steps, padding: Padding
) -> Window:
    rank = len(size)
    steps = np.array([kernel, strides or [1] * rank, dilations or [1] * rank], np.int64)
    if steps.min() < 1:
        raise ValueError("a kernel size, stride or dilation is below 1")
    reach = (steps[0] - 1) * steps[2]
    same = np.maximum((np.array(size) - 1) // steps[1] * steps[1] + reach + 1 - size, 0)
    named = {
        "valid": [0 * same, 0 * same],
        "same": [same // 2, same - same // 2],
        "same_lower": [same - same // 2, same // 2],
        "causal": [reach, 0 * reach],
    }
    pads = np.reshape(named[padding] if isinstance(padding, str) else padding, (2, rank))
    if pads.min() < 0:
        raise Unsupported("its padding is negative. Crop with a slice instead")
    missing = [(0, 0), (2 - rank, 0)]
    kernel_pair, stride, dilation = map(tuple, np.pad(steps, missing, constant_values=1).tolist())
    return Window(kernel_pair, stride, dilation, tuple(np.pad(pads, missing).ravel().tolist()))


def _rounded_up(window: Window, size: Sequence[int]) -> Window:
    """Pad the ends for one more window, where it would start inside the map or before it."""
    pads = list(window.pads)
    for axis, stride in enumerate(window.stride):
        slack = size[axis] + pads[axis] + pads[axis + 2] - window.extent(axis)
        last_start = -(-slack // stride) * stride
        if last_start < size[axis] + pads[axis]:
            pads[axis + 2] += last_start - slack
    return replace(window, pads=(pads[0], pads[1], pads[2], pads[3]))


def _always_reads(window: Window, counted: Any, size: Sequence[int]) -> bool:
    return all(counts.all() for counts in tap_counts(window, tuple(counted), *size))


def _never_negative(builder: Builder, tensor: str) -> bool:
    layer = builder.producers.get(tensor)
    if layer is not None and isinstance(layer.scale_rule, Follows):
        return all(_never_negative(builder, name) for name in layer.inputs)
    return isinstance(layer, Weighted) and layer.activation.low >= 0


def _bias(bias: np.ndarray | None, channels: int) -> np.ndarray:
    return np.zeros(channels) if bias is None else np.asarray(bias, np.float64).reshape(channels)
