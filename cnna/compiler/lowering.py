"""How each operator becomes passes. No other part of the compiler names an operator."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Generic, TypeVar

import numpy as np

from cnna.compiler.layout import Fold, View
from cnna.compiler.passes import Pass, equal_runs, for_batch, reads_padding, sparse
from cnna.compiler.strips import Strip, patch, strips
from cnna.graph import Graph, Layer, Pair, Rescale, Window, tap_counts
from cnna.hardware.capabilities import Capability
from cnna.hardware.config import Config
from cnna.ops import AveragePool, Conv, Gather, Interpolate, MaxPool, Product, Remap, Upsample
from cnna.ops.remap import ZERO

Operator = TypeVar("Operator", bound=Layer)


@dataclass(frozen=True)
class Site:
    """Where a layer's maps lie, and what the schedule asks of it beside its own work.

    `target` is the output after `pool`, and with a `fold` the first input is the folded one. A
    layer that is `banded` is asked for a few rows of one sample at a time.
    """

    config: Config
    batch: int
    inputs: Sequence[View]
    target: View
    pool: Pair
    fold: Fold | None
    banded: bool = False

    def for_batch(self, passes: Iterable[Pass]) -> list[Pass]:
        """Passes over one sample, extended to all."""
        keeps_rows = self.banded or bool(self.fold and self.fold.of_pixels)
        return [for_batch(each, self.target, self.batch, keeps_rows) for each in passes]


@dataclass(frozen=True)
class Lowering(ABC, Generic[Operator]):
    """`needs` and `passes` are all that a layer takes to run in the core.

    The other methods offer the schedule a shortcut, and by default there is none.
    """

    layer: Operator
    graph: Graph

    @abstractmethod
    def needs(self) -> set[Capability]:
        """What a core must have to run the layer."""

    @abstractmethod
    def passes(self, site: Site) -> list[Pass]: ...

    def band_windows(self) -> Sequence[Window | None] | None:
        """If it can work in bands of rows: its window on each input, or None to read one whole."""
        return None

    def window_before_pool(self) -> Window | None:
        """Its window, if the drain can pool its output."""
        return None

    def window_to_fold(self) -> Window | None:
        """Its window, if it can read its first input folded."""
        return None

    def pool_for_drain(self) -> Pair | None:
        """The kernel, if it is a pool that the drain of the layer before could do."""
        return None

    def copied_channels(self) -> range | None:
        """The channels, of its inputs laid end to end, if its output is just those."""
        return None

    def weight_bits(self) -> int:
        """How many bits hold any weight of a pass over the whole array."""
        return self.graph.format.bits

    def _ends_need(self, rescale: Rescale, pads: bool = False) -> set[Capability]:
        """What the rescale needs, and the first input's padding if the layer `pads`."""
        source, output = (self.graph.tensors[n] for n in (self.layer.inputs[0], self.layer.output))
        adds = rescale.zero_point.any() or rescale.residual_zero_point.any()
        extras = {
            Capability.GATING: rescale.needs_gating,
            Capability.ZERO_POINTS: adds or (pads and source.zero_points.any()),
            Capability.WIDE_RESULTS: output.format != self.graph.format,
        }
        return {extra for extra, needed in extras.items() if needed}

    def _reads_padding(self, window: Window) -> bool:
        source, output = map(self.graph.shape, (self.layer.inputs[0], self.layer.output))
        return reads_padding(window, source[1:], output[1:])

    @property
    def _channels(self) -> int:
        return self.graph.tensors[self.layer.output].shape[0]

    @property
    def _unchanged(self) -> Rescale:
        return Rescale.identity(self._channels, self.graph.format)


class _Conv(Lowering[Conv]):
    def needs(self) -> set[Capability]:
        sums = Capability.LANEWISE if self._is_depthwise else Capability.CONVOLUTION
        ends = self._ends_need(self.layer.rescale, self._reads_padding(self.layer.window))
        return {sums, *ends, *[Capability.RESIDUAL] * self._has_residual}

    def passes(self, site: Site) -> list[Pass]:
        layer, source = self.layer, site.inputs[0]
        window, weights = layer.window, layer.weights
        if site.fold:
            window, weights = site.fold.folded_window, site.fold.weights(weights)
        residual = site.inputs[1] if self._has_residual else None
        whole = Pass(
            (source,), site.target, window, weights, layer.rescale, residual, pool=site.pool
        )
        if self._is_depthwise:
            return site.for_batch([replace(whole, weights=weights[:, 0])])
        if layer.groups == 1:
            return site.for_batch([whole])
        outputs, group_inputs = weights.shape[:2]
        first_inputs = np.arange(outputs) // (outputs // layer.groups) * group_inputs
        reads = first_inputs[:, None] + np.arange(group_inputs)
        return site.for_batch(
            sparse(whole, reads, lambda *planes: (source.some_planes(*planes),), site.config)
        )

    def band_windows(self) -> Sequence[Window]:
        return self.layer.window, *[Window()] * self._has_residual

    def window_before_pool(self) -> Window | None:
        return None if self._has_residual else self.layer.window

    def window_to_fold(self) -> Window | None:
        return self.layer.window if self.layer.groups == 1 else None

    def weight_bits(self) -> int:
        return self.layer.weight_bits or self.graph.format.bits

    @property
    def _is_depthwise(self) -> bool:
        outputs, group_inputs = self.layer.weights.shape[:2]
        return self.layer.groups == outputs > 1 and group_inputs == 1

    @property
    def _has_residual(self) -> bool:
        return len(self.layer.inputs) > 1


class _MaxPool(Lowering[MaxPool]):
    def needs(self) -> set[Capability]:
        return {Capability.LANEWISE, Capability.MAXIMA}

    def passes(self, site: Site) -> list[Pass]:
        source, window = site.inputs[0], self.layer.window
        return site.for_batch(
            [Pass((source,), site.target, window, None, self._unchanged, maximum=True)]
        )

    def band_windows(self) -> Sequence[Window]:
        return (self.layer.window,)

    def pool_for_drain(self) -> Pair | None:
        """The windows must tile the map exactly, so that every sum is made once."""
        _, rows, columns = self.graph.tensors[self.layer.inputs[0]].shape
        kernel = self.layer.window.kernel
        adjoin = self.layer.window == Window(kernel, kernel)
        return kernel if adjoin and rows % kernel[0] == columns % kernel[1] == 0 else None


class _AveragePool(Lowering[AveragePool]):
    def needs(self) -> set[Capability]:
        pads = self._reads_padding(self.layer.window)
        return {Capability.LANEWISE, *self._ends_need(self.layer.rescale, pads)}

    def passes(self, site: Site) -> list[Pass]:
        return site.for_batch(self._rectangles(site.inputs[0], site.target))

    def band_windows(self) -> Sequence[Window]:
        return (self.layer.window,)

    def _rectangles(self, source: View, target: View) -> Iterator[Pass]:
        """One pass for each rectangle of outputs that share a divisor."""
        layer, window = self.layer, self.layer.window
        down, across = tap_counts(window, layer.counted_pads, source.rows, source.columns)
        shape = self.graph.shape(layer.inputs[0])
        for row, rows in equal_runs(down):
            for column, columns in equal_runs(across):
                entries = layer.entries(down[row] * across[column], shape)
                top = window.pads[0] - row * window.stride[0]
                left = window.pads[1] - column * window.stride[1]
                yield Pass(
                    (source,),
                    replace(target, address=target.at(0, row, column), rows=rows, columns=columns),
                    replace(window, pads=(top, left, 0, 0)),
                    None,
                    layer.rescale.take(np.broadcast_to(entries, self._channels)),
                )


class _Gather(Lowering[Gather]):
    def needs(self) -> set[Capability]:
        return {Capability.CONVOLUTION, *self._ends_need(self.layer.rescale)}

    def passes(self, site: Site) -> list[Pass]:
        """A copy through the array: every output has one weight of 1."""
        layer, inputs = self.layer, site.inputs
        planes = [view.some_planes(plane, 1) for view in inputs for plane in range(view.planes)]
        first_planes = np.cumsum([0, *(view.planes for view in inputs[:-1])])
        lanes = np.concatenate(
            [
                first * site.config.in_lanes + np.arange(self.graph.tensors[name].shape[0])
                for first, name in zip(first_planes, layer.inputs, strict=True)
            ]
        )
        ones = np.ones((len(layer.channels), 1, 1, 1), np.int16)
        return site.for_batch(
            sparse(
                Pass((), site.target, Window(), ones, layer.rescale),
                lanes[layer.channels, None],
                lambda first, count: planes[first : first + count],
                site.config,
            )
        )

    def band_windows(self) -> Sequence[Window]:
        return [Window()] * len(self.layer.inputs)

    def copied_channels(self) -> range | None:
        channels, rescale, fmt = self.layer.channels, self.layer.rescale, self.graph.format
        copies = (
            (rescale.low, rescale.high) == (fmt.lowest, fmt.highest)
            and not (rescale.bias + rescale.zero_point).any()
            and (rescale.multiplier == 1 << rescale.shift).all()
            and (rescale.negative_multiplier == rescale.multiplier).all()
            and (np.diff(channels) == 1).all()
        )
        return range(channels[0], channels[-1] + 1) if copies else None


class _Upsample(Lowering[Upsample]):
    def needs(self) -> set[Capability]:
        return {Capability.LANEWISE}

    def passes(self, site: Site) -> list[Pass]:
        """An output row is its input row stood on end, and read with a column stride of zero."""
        source, target, (down, across) = site.inputs[0], site.target, self.layer.factor
        rows = range(site.batch * target.rows)
        one = Pass(
            (source.reshaped(source.columns, 1),),
            target.reshaped(source.columns, across),
            Window(stride=(1, 0)),
            None,
            self._unchanged,
            repeats=tuple((row // down * source.row_pitch, row * target.row_pitch) for row in rows),
        )
        return [one]


class _Product(Lowering[Product]):
    def needs(self) -> set[Capability]:
        ends = self._ends_need(self.layer.rescale)
        return {Capability.LANEWISE, Capability.CONVOLUTION, Capability.RESIDUAL, *ends}

    def passes(self, site: Site) -> list[Pass]:
        """The gate goes through the array, which repeats it. The map joins it as the residual."""
        (residual, gate), target = site.inputs, site.target
        spreads = self.graph.shape(self.layer.inputs[1])[0] < self._channels
        ones = np.ones((self._channels, 1, 1, 1), np.int16) if spreads else None
        one = Pass((gate,), target, Window(), ones, self.layer.rescale, residual)
        if (gate.rows, gate.columns) == (target.rows, target.columns):
            return site.for_batch([one])
        repeats = tuple((n * gate.sample_pitch, n * target.sample_pitch) for n in range(site.batch))
        window = Window(stride=(int(gate.rows > 1), int(gate.columns > 1)))
        return [replace(one, window=window, repeats=repeats)]

    def band_windows(self) -> Sequence[Window | None]:
        gate_rows = self.graph.shape(self.layer.inputs[1])[1]
        return Window(), Window() if gate_rows > 1 else None


class _Remap(Lowering[Remap]):
    def needs(self) -> set[Capability]:
        pads = ZERO in self.layer.rows[0] or ZERO in self.layer.columns[0]
        ends = self._ends_need(self.layer.rescale, pads)
        return {Capability.LANEWISE, Capability.CONVOLUTION, *ends}

    def passes(self, site: Site) -> list[Pass]:
        pairs = product(strips(*self.layer.rows), strips(*self.layer.columns))
        return [one for down, across in pairs for one in self._copy(site, down, across)]

    def _copy(self, site: Site, down: Strip, across: Strip) -> Iterable[Pass]:
        """Whole planes are copied lane by lane, and other channels are picked by the array."""
        layer, lanes = self.layer, site.config.in_lanes
        source, target, window, repeats = patch(
            site.inputs[0], site.target, down, across, (1, 1), site.batch
        )
        phases = layer.rows[1, down.first], layer.columns[1, across.first]
        picks = layer.channels[phases]
        one = Pass((), target, window, None, layer.phase_rescale(*phases), repeats=repeats)
        if picks[0] % lanes == 0 and (np.diff(picks) == 1).all():
            planes = source.some_planes(int(picks[0]) // lanes, target.planes)
            return [replace(one, sources=(planes,))]
        one = replace(one, weights=np.ones((len(picks), 1, 1, 1), np.int16))
        return sparse(one, picks[:, None], lambda *at: (source.some_planes(*at),), site.config)


class _Interpolate(Lowering[Interpolate]):
    def needs(self) -> set[Capability]:
        return {Capability.LANEWISE, *self._ends_need(self.layer.rescale)}

    def passes(self, site: Site) -> list[Pass]:
        """A depthwise convolution for each strip of outputs that have the same taps."""
        layer, whole = self.layer, site.inputs[0]
        kinds = np.unique(layer.taps, axis=0, return_inverse=True)[1].ravel()
        count = layer.taps.shape[1]
        kernel, other = ((1, count), whole.rows) if layer.axis else ((count, 1), whole.columns)
        everything, passes = Strip(0, 1, other, 0, 1), []
        for strip in strips(layer.starts, kinds):
            down, across = (everything, strip) if layer.axis else (strip, everything)
            source, target, window, repeats = patch(
                whole, site.target, down, across, kernel, site.batch
            )
            taps = layer.taps[strip.first].reshape(window.kernel)
            weights = np.broadcast_to(taps, (self._channels, *window.kernel))
            passes.append(Pass((source,), target, window, weights, layer.rescale, repeats=repeats))
        return passes


# Every integer operator has a row. None says that no core has instructions for it.
LOWERINGS: dict[type[Layer], type[Lowering[Any]] | None] = {
    Conv: _Conv,
    MaxPool: _MaxPool,
    AveragePool: _AveragePool,
    Gather: _Gather,
    Upsample: _Upsample,
    Product: _Product,
    Remap: _Remap,
    Interpolate: _Interpolate,
}


def lowering_of(layer: Layer, graph: Graph) -> Lowering[Any] | None:
    """For a layer of integer arithmetic."""
    if type(layer) not in LOWERINGS:
        raise TypeError(f"{type(layer).__name__} has no row in cnna/compiler/lowering.py")
    kind = LOWERINGS[type(layer)]
    return kind(layer, graph) if kind else None
