"""How much of an input lies outside the range that its network was calibrated for."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cnna.graph import Graph, Tensor, reference
from cnna.network import Network
from cnna.runtime.inputs import Given, count

# A narrow format clips a few outliers by design, or trims a step off a white background. A sample
# is spoilt only if many values are clipped, and they lose much of its power.
MANY_VALUES, _MUCH_POWER = 0.02, 0.05
_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True)
class Clipping:
    """`share` is of all the input values. `warning` is there if a sample was spoilt."""

    share: float = 0.0
    warning: str | None = None


class Gauge:
    """Looks at an input where it first becomes integers, which may be after layers of the host."""

    def __init__(self, network: Network) -> None:
        graph = self._graph = network.graph
        self._has_preprocessing = network.preprocessing is not None
        reached = {port.tensor for port in graph.inputs}
        early = []
        for layer in graph.layers:
            if all(name in reached and not _range(graph, name) for name in layer.inputs):
                reached.add(layer.output)
                early.append(layer)
        self._ranges = {name: span for name in sorted(reached) if (span := _range(graph, name))}
        self._layers = early if self._ranges else []
        floats = {name: replace(graph.tensors[name], quantization=None) for name in self._ranges}
        self._unrounded = replace(graph, tensors={**graph.tensors, **floats})

    def measure(self, given: Given) -> Clipping:
        samples = count(given.arrays)
        size = sum(array[0].size for array in given.arrays.values())
        clipped, seen, warning = 0, 0, None
        for part in reference.blocks(samples, _BLOCK_VALUES // size):
            values = self._real_values(given, part)
            for name, (low, high) in self._ranges.items():
                maps = values[name].reshape(*values[name].shape[:2], -1)
                seen += maps.size
                least, most = maps.min(axis=(0, 2)), maps.max(axis=(0, 2))
                if (low <= least).all() and (most < high).all():
                    continue
                maps, ends = maps.astype(np.float64), (low[:, None], high[:, None])
                outside = np.count_nonzero((maps < ends[0]) | (maps >= ends[1]), axis=(1, 2))
                clipped += int(outside.sum())
                spoilt = np.flatnonzero(_spoilt(maps, outside, *ends))
                if len(spoilt) and warning is None and not given.random:
                    first = spoilt[0]
                    cause = self._cause(given, part.start + first)
                    # Where channels have ranges of their own, the one that is furthest out.
                    off_centre = np.abs(maps[first] - (ends[0] + ends[1]) / 2).max(axis=1)
                    worst = np.argmax(off_centre / (high - low))
                    shown = maps[first, (low == low[worst]) & (high == high[worst])]
                    warning = (
                        f"{outside[first] / maps[first].size:.0%} of a sample's input values were "
                        f"clipped, so its answer is not to be trusted. They span "
                        f"{shown.min():.4g} to {shown.max():.4g}, and the network "
                        f"holds {low[worst]:.3g} to {high[worst]:.3g}. {cause}"
                    )
        return Clipping(clipped / seen if seen else 0.0, warning)

    def _real_values(self, given: Given, part: slice) -> dict[str, np.ndarray]:
        graph = self._graph
        values = {
            port.tensor: port.to_tensor(given.arrays[port.name][part], graph.tensors[port.tensor])
            for port in graph.inputs
        }
        for layer in self._layers:
            values[layer.output] = reference.run_layer(self._unrounded, layer, values)
        return values

    def _cause(self, given: Given, sample: int) -> str:
        if given.from_pictures:
            return (
                "The calibration samples were probably not prepared as pictures now are. Export "
                "the model again with its own preprocessing, and calibrate on typical pictures."
            )
        arrays = [array[sample] for array in given.arrays.values()]
        if not any(array.ndim > 1 and _may_be_pixels(array) for array in arrays):
            return (
                "They are probably scaled otherwise than the calibration samples. Scale them as "
                "those were, or export the model again with samples like these."
            )
        return "They look like pixels of 0 to 255 that were not preprocessed. " + (
            "Give pictures as uint8, since other arrays are passed unchanged."
            if self._has_preprocessing
            else "Scale them as in training, or export the model with its preprocessing."
        )


def _range(graph: Graph, name: str) -> tuple[np.ndarray, np.ndarray] | None:
    tensor = graph.tensors[name]
    return None if tensor.quantization is None else held_range(tensor)


def held_range(tensor: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The real numbers that round to one of each channel's integers."""
    fmt, zero, steps = tensor.format, tensor.channel_zero_points, tensor.channel_steps
    return (fmt.lowest - zero - 0.5) * steps, (fmt.highest - zero + 0.5) * steps


def _spoilt(maps: np.ndarray, outside: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Values count as shares of their channel's range."""
    lost = np.square((maps - maps.clip(low, high)) / (high - low)).sum(axis=(1, 2))
    power = np.square(maps / (high - low)).sum(axis=(1, 2))
    return (outside >= MANY_VALUES * maps[0].size) & (lost >= _MUCH_POWER * power)


def _may_be_pixels(x: np.ndarray) -> bool:
    """Even a dark picture has some values in the upper part of the range, or only whole ones."""
    return bool(x.min() >= 0 and 1 < x.max() <= 255 and (x.max() > 64 or not (x % 1).any()))
