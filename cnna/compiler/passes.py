"""Lowers each kind of layer to passes: the one kind of work that the core does."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from cnna.compiler.layout import View, ceil_div
from cnna.hardware.config import Config
from cnna.network.fixed import Rescale
from cnna.network.graph import Graph
from cnna.network.layers import (
    AveragePool,
    Conv,
    Gather,
    Layer,
    MaxPool,
    Pair,
    Upsample,
    Window,
    tap_counts,
)


@dataclass(frozen=True, eq=False)
class Pass:
    """A window slides over the planes of `sources`, and its rescaled sums fill `target`.

    `weights` is (outputs, inputs, rows, columns) for the whole array, (channels, rows, columns)
    for lane-wise work, and None for lane-wise ones. The window's pads may be negative, and those
    at the bottom and right mean nothing. The pass is done once for each of `repeats`, which
    are byte offsets into the sources and into the target and residual.
    """

    sources: tuple[View, ...]
    target: View
    window: Window
    weights: np.ndarray | None
    rescale: Rescale
    residual: View | None = None
    maximum: bool = False
    pool: Pair = (1, 1)
    repeats: tuple[Pair, ...] = ((0, 0),)

    @property
    def lanewise(self) -> bool:
        return self.weights is None or self.weights.ndim == 3


def lower(
    layer: Layer,
    graph: Graph,
    inputs: Sequence[View],
    target: View,
    pool: Pair,
    config: Config,
    batch: int,
) -> list[Pass]:
    """`target` is the output's view, after `pool` if the drain is to do one."""
    source = inputs[0]
    channels = graph.tensors[layer.output].shape[0]
    unchanged = Rescale.identity(channels, graph.format)
    passes: Iterator[Pass] | list[Pass]
    if isinstance(layer, Upsample):
        return [_upsample(layer, source, target, unchanged, batch)]
    if isinstance(layer, Conv):
        passes = _convolution(layer, inputs, target, pool, config)
    elif isinstance(layer, MaxPool):
        passes = [Pass((source,), target, layer.window, None, unchanged, maximum=True)]
    elif isinstance(layer, AveragePool):
        passes = _average_pool(layer, source, target, channels)
    else:
        assert isinstance(layer, Gather)
        sizes = [graph.tensors[name].shape[0] for name in layer.inputs]
        passes = _gather(layer, inputs, sizes, target, config)
    return [_for_batch(each, target, batch) for each in passes]


def _convolution(
    layer: Conv, inputs: Sequence[View], target: View, pool: Pair, config: Config
) -> Iterator[Pass]:
    residual = inputs[1] if len(inputs) > 1 else None
    whole = Pass(
        (inputs[0],), target, layer.window, layer.weights, layer.rescale, residual, pool=pool
    )
    outputs, group_inputs = layer.weights.shape[:2]
    if layer.groups == outputs > 1 and group_inputs == 1:
        yield replace(whole, weights=layer.weights[:, 0])
    elif layer.groups == 1:
        yield whole
    else:
        first_inputs = np.arange(outputs) // (outputs // layer.groups) * group_inputs
        yield from _sparse(
            whole,
            first_inputs[:, None] + np.arange(group_inputs),
            lambda first, count: (inputs[0].some_planes(first, count),),
            config,
        )


def _gather(
    layer: Gather, inputs: Sequence[View], sizes: Sequence[int], target: View, config: Config
) -> Iterator[Pass]:
    """A copy through the array: every output has one weight of 1."""
    planes = [view.some_planes(plane, 1) for view in inputs for plane in range(view.planes)]
    first_planes = np.cumsum([0, *(view.planes for view in inputs[:-1])])
    lanes = np.concatenate(
        [
            first * config.in_lanes + np.arange(n)
            for first, n in zip(first_planes, sizes, strict=True)
        ]
    )
    ones = np.ones((len(layer.channels), 1, 1, 1), np.int16)
    return _sparse(
        Pass((), target, Window(), ones, layer.rescale),
        lanes[layer.channels, None],
        lambda first, count: planes[first : first + count],
        config,
    )


def _sparse(
    whole: Pass, reads: np.ndarray, views: Callable[[int, int], Sequence[View]], config: Config
) -> Iterator[Pass]:
    """Passes that visit only the planes that their outputs need.

    `whole.weights[output, i]` applies to the input lane `reads[output, i]`, counted over all
    planes, and `views(first, count)` gives consecutive planes.
    """
    assert whole.weights is not None
    lanes = config.in_lanes

    def planes_needed(first_output: int) -> list[int]:
        return np.unique(reads[first_output : first_output + config.out_lanes] // lanes).tolist()

    for planes, alike in groupby(range(0, len(reads), config.out_lanes), planes_needed):
        firsts = list(alike)
        outputs = slice(firsts[0], firsts[-1] + config.out_lanes)
        read = reads[outputs]
        weights = np.zeros((len(read), len(planes) * lanes, *whole.window.kernel), np.int16)
        columns = np.searchsorted(planes, read // lanes) * lanes + read % lanes
        weights[np.arange(len(read))[:, None], columns] = whole.weights[outputs]
        part = (firsts[0] // lanes, ceil_div(len(read), lanes))
        yield replace(
            whole,
            sources=tuple(
                view
                # Consecutive planes are equally far from their places in the list.
                for first, count in _runs(np.array(planes) - np.arange(len(planes)))
                for view in views(planes[first], count)
            ),
            target=whole.target.some_planes(*part),
            residual=whole.residual and whole.residual.some_planes(*part),
            weights=weights,
            rescale=whole.rescale.take(outputs),
        )


def _runs(values: np.ndarray) -> list[Pair]:
    """The start and length of each stretch of equal values."""
    starts = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
    return [(start, end - start) for start, end in pairwise(starts)]


def _average_pool(layer: AveragePool, source: View, target: View, channels: int) -> Iterator[Pass]:
    """One pass for each rectangle of outputs that share a divisor."""
    window = layer.window
    down, across = tap_counts(window, layer.counted_pads, source.rows, source.columns)
    divisors = np.unique(np.outer(np.unique(down), np.unique(across)))
    for row, rows in _runs(down):
        for column, columns in _runs(across):
            entry = np.searchsorted(divisors, down[row] * across[column])
            top = window.pads[0] - row * window.stride[0]
            left = window.pads[1] - column * window.stride[1]
            yield Pass(
                (source,),
                replace(target, address=target.at(0, row, column), rows=rows, columns=columns),
                replace(window, pads=(top, left, 0, 0)),
                None,
                layer.rescale.take(np.full(channels, entry)),
            )


def _upsample(layer: Upsample, source: View, target: View, rescale: Rescale, batch: int) -> Pass:
    """An output row is its input row stood on end, and read with a column stride of zero."""
    down, across = layer.factor
    return Pass(
        (source.reshaped(source.columns, 1),),
        target.reshaped(source.columns, across),
        Window(stride=(1, 0)),
        None,
        rescale,
        repeats=tuple(
            (row // down * source.row_pitch, row * target.row_pitch)
            for row in range(batch * target.rows)
        ),
    )


def _for_batch(one: Pass, output: View, batch: int) -> Pass:
    """Extends a pass over one sample to all, as more pixels where that shares the weights."""
    source, window = one.sources[0], one.window
    size = (source.rows, source.columns)
    whole = (one.target.rows, one.target.columns) == (output.rows, output.columns)
    plain = whole and one.pool == (1, 1) and not any(window.pads[:2])
    target_size = (output.rows, output.columns)

    def reshaped(source_size: Pair, new_size: Pair, kernel: Pair) -> Pass:
        weights = one.weights
        return replace(
            one,
            sources=tuple(view.reshaped(*source_size) for view in one.sources),
            target=one.target.reshaped(*new_size),
            residual=one.residual and one.residual.reshaped(*new_size),
            window=Window(kernel),
            weights=None if weights is None else weights.reshape(*weights.shape[:-2], *kernel),
        )

    area = size[0] * size[1]
    if plain and window.kernel == window.stride == (1, 1) and target_size == size:
        # Pointwise: all pixels of all samples are one row.
        return reshaped((1, batch * area), (1, batch * area), (1, 1))
    if plain and window.kernel == size and window.dilation == target_size == (1, 1):
        # Dense, or a global pool: each sample is a row, and gives one pixel.
        return reshaped((batch, area), (batch, 1), (1, area))
    repeats = tuple((n * source.sample_pitch, n * output.sample_pitch) for n in range(batch))
    if window.kernel[0] == 1 and window.pads[0] == 0 and window.stride[0] < source.rows:
        # Rows that a stride skips need not be loaded.
        step = window.stride[0]
        rows = ceil_div(source.rows, step)
        one = replace(
            one,
            sources=tuple(replace(v, rows=rows, row_pitch=v.row_pitch * step) for v in one.sources),
            window=replace(window, stride=(1, window.stride[1])),
        )
    return replace(one, repeats=repeats)
