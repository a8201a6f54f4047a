"""How the ranges of a tensor's channels compare: its profile, with 1 for the widest.

A finer scale for a channel is a smaller weight in the layer that reads it. So a channel gets all
of its own range before a depthwise layer, and about the square root of that before a dense one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from cnna.graph import Format, Graph
from cnna.graph.scaling import Absorbs, Follows
from cnna.quantize.scales import is_narrow
from cnna.quantize.statistics import Statistics

# Other samples may drive one channel harder than they drive the tensor as a whole.
_WIDE_MARGIN, _NARROW_MARGIN = 1.5, 1.25
_TELLING_VALUES = 64  # a channel that has shown only this many gets twice the margin
_UNLIKE_INPUTS = 32  # an input keeps one scale unless a channel is this much smaller
_FINEST = 2.0**-40


def choose_profiles(
    graph: Graph, statistics: Mapping[str, Statistics], fmt: Format
) -> dict[str, np.ndarray]:
    importances, woven = importances_of(graph, statistics), woven_channels(graph)
    margin = _NARROW_MARGIN if is_narrow(fmt) else _WIDE_MARGIN
    rules = {layer.output: layer.scale_rule for layer in graph.layers}
    sources = {layer.output: layer.inputs for layer in graph.layers}
    ranges: dict[str, np.ndarray] = {}
    for name, seen in statistics.items():
        rule, peak = rules.get(name), float(seen.peaks.max()) or 1.0
        if isinstance(rule, Follows):
            ranges[name] = rule.largest([ranges[source] for source in sources[name]])
            continue
        importance = importances[name]
        with np.errstate(all="ignore"):
            needs = seen.reaches * np.sqrt(importance.max() / importance) / peak
        needs = np.where(needs > 0, needs, 1) * (1 + _TELLING_VALUES / seen.count)
        profile = np.clip(needs * margin, _FINEST, 1)
        if rule is None:  # a power of two as the step keeps whole numbers exact
            profile = np.where(needs * _UNLIKE_INPUTS <= 1, 2 ** np.ceil(np.log2(profile)), 1)
        elif isinstance(rule, Absorbs) and not rule.by_channel:
            profile[:] = 1
        level_woven(profile, woven[name])
        ranges[name] = profile * peak
    return {name: values / values.max() for name, values in ranges.items()}


def woven_channels(graph: Graph) -> defaultdict[str, list[np.ndarray]]:
    """By tensor, the channels that a reader weaves into one, as a pixel shuffle does.

    Each such reader has a table, with a column of source channels for each channel that it makes.
    """
    found = defaultdict(list)
    for layer in graph.layers:
        if len(layer.inputs) == 1 and isinstance(rule := layer.scale_rule, Follows):
            (name,) = layer.inputs
            found[name].append(rule.sources(graph.shape(name)[0]))
    return found


def level_woven(values: np.ndarray, woven: Sequence[np.ndarray]) -> None:
    """Give the channels that become one the largest of their `values`, in place."""
    for together in woven:
        largest = np.broadcast_to(values[together].max(axis=0), together.shape)
        np.maximum.at(values, together, largest)


def importances_of(graph: Graph, statistics: Mapping[str, Statistics]) -> dict[str, np.ndarray]:
    """For each channel, the most that its swing moves a later channel, as a share of that one's."""
    found = {name: np.zeros(len(seen.peaks)) for name, seen in statistics.items()}
    for name in found.keys() & {port.tensor for port in graph.outputs}:
        found[name][:] = 1
    for layer in reversed(graph.layers):
        match layer.scale_rule:
            case Absorbs(sensitivities=sensitivities) if sensitivities:
                reaches = statistics[layer.output].reaches
                effects = sensitivities(1 / np.where(reaches > 0, reaches, np.inf))
                for name, effect in zip(layer.inputs, effects, strict=True):
                    found[name] = np.maximum(found[name], effect * statistics[name].reaches)
            case Follows() as rule:
                ends = np.cumsum([len(found[name]) for name in layer.inputs])
                joined = np.zeros(ends[-1])
                for picks in rule.sources(ends[-1]):
                    np.maximum.at(joined, picks, found[layer.output])
                for name, part in zip(layer.inputs, np.split(joined, ends[:-1]), strict=True):
                    found[name] = np.maximum(found[name], part)
            case _:
                for name in found.keys() & layer.inputs:
                    found[name] = np.maximum(found[name], 1)
    return found
