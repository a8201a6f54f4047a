"""Concatenating, splitting and shuffling channels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cnna.graph import Layer, Rescale, Shape, Signature, checks
from cnna.graph.fixed import NO_RESCALE
from cnna.graph.layer import operator
from cnna.graph.pieces import Region, assembled
from cnna.graph.rewriting import Pass
from cnna.graph.rounding import rescale_for
from cnna.graph.scaling import Follows
from cnna.graph.stored import ARRAY, RESCALE


@operator
@dataclass(frozen=True, eq=False)
class Gather(Layer):
    """Picks `channels` from its inputs laid end to end."""

    channels: np.ndarray
    rescale: Rescale = NO_RESCALE

    kind = "gather"
    summary = "chosen channels of its inputs: concatenate, split and shuffle"
    stored: ClassVar = {"channels": ARRAY, "rescale": RESCALE}
    is_integer = True

    def output_shape(self, shapes: Sequence[Shape]) -> Shape:
        return (len(self.channels), *shapes[0][1:])

    @property
    def scale_rule(self) -> Follows:
        return Follows(copies=True, channels=self.channels)

    def run_float(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        sources = [x[:, channel] for x in inputs for channel in range(x.shape[1])]
        return np.stack([sources[channel] for channel in self.channels], axis=1)

    def quantized(self, tensors: Signature, plain: bool) -> Gather:
        units = np.concatenate([source.channel_steps for source in tensors.inputs])
        bias = -np.concatenate([source.channel_zero_points for source in tensors.inputs])
        rescale = rescale_for(units[self.channels], tensors.output, bias=bias[self.channels])
        return replace(self, rescale=rescale)

    def check(self, tensors: Signature) -> None:
        shapes, picks, fmt = tensors.input_shapes, self.channels, tensors.output.format
        sizes, last = {shape[1:] for shape in shapes}, sum(shape[0] for shape in shapes) - 1
        checks.require(len(sizes) == 1, f"joins maps of different sizes, {shapes}")
        checks.require(
            picks.dtype.kind in "iu" and picks.ndim == 1 and checks.within(picks, 0, last),
            f"must pick channels from 0 to {last}",
        )
        checks.check_rescale(self.rescale, len(picks), fmt)
        checks.check_accumulator(1, self.rescale, tensors)

    def run_exact(self, inputs: Sequence[np.ndarray], tensors: Signature) -> np.ndarray:
        def compute(region: Region) -> np.ndarray:
            picked = np.concatenate([x[region] for x in inputs], axis=1)[:, self.channels]
            return np.moveaxis(self.rescale.apply(np.moveaxis(picked, 1, -1)), -1, 1)

        return assembled((len(inputs[0]), *tensors.output.shape), compute, whole=[1])


def join_gathers(state: Pass, layer: Layer) -> Layer | None:
    """A gather reads past a split or a shuffle. A plain concatenation is free, so it stays."""
    if not isinstance(layer, Gather):
        return None
    starts: dict[str, int] = {}
    picks = []

    def channels_of(names: Iterable[str]) -> np.ndarray:
        for name in names:
            starts.setdefault(name, sum(state.shape(known)[0] for known in starts))
        return np.concatenate([starts[name] + np.arange(state.shape(name)[0]) for name in names])

    for name in layer.inputs:
        source = state.layers.get(name)
        if isinstance(source, Gather) and source.op != "concat":
            picks.append(channels_of(source.inputs)[source.channels])
        else:
            picks.append(channels_of([name]))
    return replace(layer, inputs=tuple(starts), channels=np.concatenate(picks)[layer.channels])
