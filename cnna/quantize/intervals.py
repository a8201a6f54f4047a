"""The interval that each channel's integers cover, in a format with zero points.

An interval is two rows: how far each channel reaches below zero, and how far above.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from cnna.graph import Format, Graph
from cnna.graph.scaling import Absorbs, copies
from cnna.quantize.input_grids import grid_interval
from cnna.quantize.margins import Margins, choose_margins, widened
from cnna.quantize.profiles import importances_of, level_woven, woven_channels
from cnna.quantize.statistics import Statistics, extents

# Least margins, since few samples and few values cannot show how far the next ones will stray.
_OVER_SAMPLES, _OVER_ROOT_OF_VALUES, _LONE_LEVELLING = 0.5, 3, 0.9
_MOST_RAISED = 8  # on so little evidence: a far smaller channel is so by design
_WAKING = 0.25  # the share of its swing that a silent channel may yet give
_FINEST = 2.0**-40


def choose_intervals(
    graph: Graph,
    samples: Sequence[np.ndarray],
    statistics: Mapping[str, Statistics],
    fmt: Format,
    wide: Collection[str],
) -> dict[str, np.ndarray]:
    """For each tensor that is neither `wide` nor a copy."""
    rules = {one.output: one.scale_rule for one in graph.layers}
    importances = {
        name: found * statistics[name].spans / np.maximum(statistics[name].reaches, 1e-300)
        for name, found in importances_of(graph, statistics).items()
        if name not in wide and not (name in rules and copies(rules[name]))
    }
    margins = choose_margins(graph, samples, statistics, importances, fmt)
    intervals, woven = {}, woven_channels(graph)
    for name, importance in importances.items():
        seen, rule = statistics[name], rules.get(name)
        if rule is not None:
            intervals[name] = _for_map(seen, len(samples[0]), margins[name], importance, rule.bound)
        elif (on_grid := grid_interval(graph, name, samples, seen, fmt)) is not None:
            intervals[name] = on_grid
        else:
            intervals[name] = _for_input(seen, margins[name], importance)
        if isinstance(rule, Absorbs) and not rule.by_channel:
            intervals[name][:] = intervals[name].max(axis=1, keepdims=True)
        for side in intervals[name]:
            level_woven(side, woven[name])
    return intervals


def _for_input(seen: Statistics, margins: Margins, importance: np.ndarray) -> np.ndarray:
    own = extents(seen.ends)
    interval = margins.cut(widened(own, margins.beyond, margins.levelling), seen)
    return _balanced(
        interval, own.max(axis=1, keepdims=True) * (1 + margins.beyond), importance, seen
    )


def _for_map(
    seen: Statistics, samples: int, margins: Margins, importance: np.ndarray, bound: float
) -> np.ndarray:
    def beyond(values: int) -> np.ndarray:
        least = _OVER_SAMPLES / samples + _OVER_ROOT_OF_VALUES / values**0.5
        return np.maximum(margins.beyond, least)

    own = extents(seen.ends)
    wary = np.minimum(widened(own, 0, _LONE_LEVELLING / samples**1.5), own * _MOST_RAISED)
    interval = np.maximum(widened(own, beyond(seen.count), margins.levelling), wary)
    interval[1] = np.maximum(interval[1], seen.swings * _WAKING)
    limits = own.max(axis=1, keepdims=True) * (1 + beyond(seen.count * len(seen.spans)))
    if not limits.any():
        limits[1] = seen.swings.max() or 1
    limits = np.minimum(limits, bound or math.inf)
    return _balanced(margins.cut(interval, seen), limits, importance, seen)


def _balanced(
    interval: np.ndarray, limits: np.ndarray, importance: np.ndarray, seen: Statistics
) -> np.ndarray:
    """A channel that matters little is widened, to leave its readers' weights some bits.

    No channel goes past the `limits`, which are the whole tensor's.
    """
    interval = np.clip(interval, 0, limits)
    widths = interval.sum(axis=0)
    widest = widths.max() or limits.sum() or 1.0
    with np.errstate(all="ignore"):
        effects = importance * widths / seen.spans
        wanted = widths * np.sqrt(np.nanmax(effects, initial=0) / effects)
        wanted = np.where(wanted > 0, np.clip(wanted, widest * _FINEST, widest), widest)
        share_below = np.where(widths > 0, interval[0] / widths, 0.5)
    below = np.minimum(np.maximum(wanted * share_below, wanted - limits[1]), limits[0])
    return np.array([below, wanted - below])
