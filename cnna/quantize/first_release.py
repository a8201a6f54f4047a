"""Calibration as the first release did it, which its checkpoints need. Nothing else may use it.

A checkpoint holds variables alone, and they have their meaning only in the graph that this gives.
That graph has one scale for each tensor, so channels that would drown in it are lifted.
A channel is multiplied by a power of two in the layer that makes it, and divided by the same in
the layers that read it, so the float graph's answers stay the same.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from cnna.graph import Format, Graph, Layer, Weighted, unused_name
from cnna.graph.scaling import Absorbs, Follows, Real, copies
from cnna.ops import channel_gain
from cnna.quantize.scales import is_narrow, widest_range
from cnna.quantize.statistics import Statistics, collect

_WORTH_A_HOST_LAYER = 32  # no layer makes an input, so lifting its channels takes a new one


def calibrated(
    graph: Graph, samples: Sequence[np.ndarray], fmt: Format, *, lift: bool, auto_scale: bool
) -> tuple[Graph, dict[str, int]]:
    """The graph, and each tensor's place among the scales. Copies that kept a scale share one."""
    statistics = collect(graph, samples, histograms=is_narrow(fmt))
    if lift and (balanced := _balance(graph, statistics, fmt)):
        graph, statistics = balanced, collect(balanced, samples, histograms=is_narrow(fmt))
    scales = (
        _shared_scales(graph, statistics, fmt) if auto_scale else dict.fromkeys(statistics, 1.0)
    )
    groups = _Groups(scales)
    for layer in graph.layers:
        names = [*layer.inputs, layer.output]
        if copies(layer.scale_rule) and len({scales[name] for name in names}) == 1:
            groups.join(names)
    places: dict[str, int] = {}
    return graph, {name: places.setdefault(groups.root(name), len(places)) for name in scales}


def _balance(graph: Graph, statistics: Mapping[str, Statistics], fmt: Format) -> Graph | None:
    """The graph with its small channels lifted, or None if it has none."""
    # A channel stays this far below its fair share, as other samples may drive it harder.
    margin = 1.0 if is_narrow(fmt) else 4.0
    reach = {name: seen.reaches for name, seen in statistics.items()}
    effects, fixed = _effects(graph, reach)
    groups = _Groups(statistics)
    for layer in graph.layers:
        if isinstance(layer.scale_rule, Follows):
            groups.join([*layer.inputs, layer.output])
    peak: dict[str, float] = defaultdict(float)
    strongest: dict[str, float] = defaultdict(float)
    for name, seen in statistics.items():
        root = groups.root(name)
        peak[root] = max(peak[root], seen.peaks.max())
        strongest[root] = max(strongest[root], (reach[name] * effects[name]).max())

    def lift(name: str) -> np.ndarray:
        root = groups.root(name)
        # The square root shares the imbalance between this tensor and the next weights.
        share = peak[root] * np.sqrt(reach[name] * effects[name] / (strongest[root] or 1))
        free = ~fixed[name] & (reach[name] > 0)
        room = share / margin / np.where(free, reach[name], np.inf)
        return 2.0 ** np.floor(np.log2(np.clip(room, 1, 2.0**40)))

    factors = {name: np.ones(len(values)) for name, values in reach.items()}
    layers: list[Layer] = []
    ports, tensors = list(graph.inputs), dict(graph.tensors)
    for place, port in enumerate(graph.inputs):
        name = port.tensor
        if name in factors and (wanted := lift(name) * margin >= _WORTH_A_HOST_LAYER).any():
            factors[name] = np.where(wanted, lift(name), 1)
            given = unused_name(f"{name}.given", tensors)
            tensors[given], ports[place] = tensors[name], replace(port, tensor=given)
            layers.append(channel_gain(f"{name}.balance", given, name, factors[name]))
    for layer in graph.layers:
        name = layer.output
        if isinstance(layer, Weighted):
            if layer.activation.commutes_with_gain:
                factors[name] = lift(name)
            layer = layer.rescaled([factors[source] for source in layer.inputs], factors[name])
        elif isinstance(rule := layer.scale_rule, Follows):
            factors[name] = rule.largest([factors[source] for source in layer.inputs])
        layers.append(layer)
    lifted = any(factor.max() > 1 for factor in factors.values())
    return Graph(None, tensors, tuple(layers), tuple(ports), graph.outputs) if lifted else None


def _effects(
    graph: Graph, reach: Mapping[str, np.ndarray]
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """For each channel: the most that a change of 1 moves a later channel, relative to that
    channel's reach; and whether it must keep its size, because the host or the user sees it."""
    effects = {name: np.zeros(len(values)) for name, values in reach.items()}
    fixed = {name: np.zeros(len(values), bool) for name, values in reach.items()}
    for name in reach.keys() & {port.tensor for port in graph.outputs}:
        fixed[name][:] = True
    for layer in reversed(graph.layers):
        match layer.scale_rule:
            case Absorbs(sensitivities=sensitivities) if sensitivities:
                relative = 1 / np.where(reach[layer.output] > 0, reach[layer.output], np.inf)
                for name, effect in zip(layer.inputs, sensitivities(relative), strict=True):
                    effects[name] = np.maximum(effects[name], effect)
            case Follows(channels=picks):
                ends = np.cumsum([len(reach[name]) for name in layer.inputs])
                for table in (effects, fixed):
                    joined = np.zeros(ends[-1], table[layer.output].dtype)
                    np.maximum.at(joined, np.arange(ends[-1])[picks], table[layer.output])
                    for name, part in zip(layer.inputs, np.split(joined, ends[:-1]), strict=True):
                        table[name] = np.maximum(table[name], part)
            case Real():
                for name in reach.keys() & layer.inputs:
                    fixed[name][:] = True
    return effects, fixed


def _shared_scales(
    graph: Graph, statistics: Mapping[str, Statistics], fmt: Format
) -> dict[str, float]:
    """One scale for each tensor in `statistics`."""
    bounds = {layer.output: layer.scale_rule.bound or np.inf for layer in graph.layers}
    ranges = {
        name: min(widest_range(seen, name not in bounds, fmt), bounds.get(name, np.inf))
        for name, seen in statistics.items()
    }
    smallest, groups = dict(ranges), _Groups(statistics)  # both tables go by a group's root
    # Equal scales make a concatenation free, which is worth a few bits where there are many.
    tolerance = 2 if is_narrow(fmt) else 8
    for layer in graph.layers:
        if copies(layer.scale_rule):
            roots = {groups.root(name) for name in layer.inputs}
            least, most = min(smallest[r] for r in roots), max(ranges[r] for r in roots)
            if len(roots) == 1 or most <= tolerance * least:
                groups.join([*roots, layer.output])
            else:
                least = most
            root = groups.root(layer.output)
            smallest[root], ranges[root] = least, most
    whole = (1 << fmt.fraction_bits) / fmt.highest
    return {name: ranges[groups.root(name)] * whole for name in statistics}


class _Groups:
    """Tensors joined into sets, each known by one member."""

    def __init__(self, names: Iterable[str]) -> None:
        self._parents = {name: name for name in names}

    def root(self, name: str) -> str:
        while self._parents[name] != name:
            name = self._parents[name]
        return name

    def join(self, names: Iterable[str]) -> None:
        first, *others = sorted(map(self.root, names))
        self._parents.update(dict.fromkeys(others, first))
