"""Ranges for the maps that the core holds and the model does not round."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Format, Graph, Layer
from cnna.graph.scaling import Follows, copies
from cnna.quantize.adoption import maps
from cnna.quantize.adoption.storage import Storage, of_range, with_whole_numbers
from cnna.quantize.emulation import emulated
from cnna.quantize.inputs import Samples
from cnna.quantize.lowering import fixed_point_tensors
from cnna.quantize.scales import is_narrow

Range = tuple[float, float]
UNKNOWN_INPUT = (-2.0, 2.0 - 2.0**-14)  # Q2.14
# As multiples of the largest value seen, where the bits are many.
_ROOM, _ROOM_FOR_A_GUESS, _LOOSEST_BOUND = 4, 16, 64
_NAMES_LISTED = 3


def for_the_rest(
    graph: Graph, samples: Samples, fmt: Format, wide: Collection[str], first_core: bool
) -> tuple[dict[str, Storage], list[str]]:
    """The storage of the maps without a grid, and warnings of what was guessed.

    A map takes the bound that its sources set, unless that is far beyond what the samples reach.
    """
    producers = {layer.output: layer for layer in graph.layers}
    needed = set(fixed_point_tensors(graph)) - graph.grids.keys()
    needed -= {layer.output for layer in graph.layers if copies(layer.scale_rule)}
    measured = needed - maps.derived(graph)
    seen = _seen(graph, samples, measured)
    known: dict[str, Range] = {}
    stored, assumed, guessed = {}, [], []
    for name in (*(port.tensor for port in graph.inputs), *producers):
        layer, own = producers.get(name), fmt.wide if name in wide else fmt
        known[name] = graph.grids[name].ends if name in graph.grids else (-math.inf, math.inf)
        if layer and name not in graph.grids:
            known[name] = _bound(layer, [known[source] for source in layer.inputs])
        if name in measured and layer is None and samples.are_synthetic:
            # Preprocessing tells the range, since the samples have pixels of every value.
            known[name] = seen[name] if samples.preprocessing else UNKNOWN_INPUT
            assumed += [] if samples.preprocessing else [name]
        elif name in measured:
            bound, is_guess = known[name], samples.are_synthetic
            known[name] = _within(bound, seen[name], own, is_guess)
            guessed += [name] if is_guess and known[name] != bound else []
        if name in needed:
            stored[name] = of_range(*known[name], own, first_core)
            if layer is None and not is_narrow(own):
                stored[name] = with_whole_numbers(stored[name])
    return stored, _notes(assumed, guessed)


def input_ranges(graph: Graph) -> list[Range | None]:
    """The values that each input may have, where a grid says so or Q2.14's are assumed."""
    graph = maps.settled(graph)
    held = fixed_point_tensors(graph)
    return [
        graph.grids[name].ends if name in graph.grids else UNKNOWN_INPUT if name in held else None
        for name in (port.tensor for port in graph.inputs)
    ]


def _seen(graph: Graph, samples: Samples, names: Collection[str]) -> dict[str, Range]:
    found = dict.fromkeys(names, (0.0, 0.0))
    for name, values in emulated(graph, samples.arrays) if names else ():
        if name in found:
            if not np.isfinite(values).all():
                raise CnnaError(
                    f"layer {name!r} gives NaN or infinity on the samples. Check its weights, "
                    "and give typical inputs with --calib."
                )
            low, high = found[name]
            found[name] = min(low, float(values.min())), max(high, float(values.max()))
    return found


def _within(bound: Range, seen: Range, fmt: Format, is_guess: bool) -> Range:
    peak, many = max(-seen[0], seen[1]), not is_narrow(fmt)
    reach, room = max(-bound[0], bound[1]), (_ROOM_FOR_A_GUESS if is_guess else _ROOM)
    if peak == 0:
        return bound if reach < math.inf else UNKNOWN_INPUT
    if many and is_guess and reach <= _LOOSEST_BOUND * peak:
        return bound
    low, high = (-room * peak, room * peak) if many else np.multiply(seen, 1 + is_guess)
    return max(low, bound[0]), min(high, bound[1])


def _bound(layer: Layer, inputs: Sequence[Range]) -> Range:
    """What the layer's output cannot leave. Padding makes 0 a value of every input."""
    lows, highs = np.minimum(inputs, 0)[:, 0], np.maximum(inputs, 0)[:, 1]
    if isinstance(layer.scale_rule, Follows) or layer.only_copies:
        return float(lows.min()), float(highs.max())
    if np.isfinite(inputs).all():
        return layer.ends_for(lows, highs)
    return -layer.scale_rule.bound, layer.scale_rule.bound


def _notes(assumed: Sequence[str], guessed: Sequence[str]) -> list[str]:
    notes = [
        f"The model does not quantize its input {name!r}, so that takes the range of Q2.14, "
        "-2 to 2. If your inputs go beyond it, give typical ones with --calib."
        for name in assumed
    ]
    if guessed:
        listed = ", ".join(map(repr, guessed[:_NAMES_LISTED]))
        more = f" and {len(guessed) - _NAMES_LISTED} more" if len(guessed) > _NAMES_LISTED else ""
        notes.append(
            f"The model does not quantize the results of {listed}{more}, so their ranges are a "
            "guess from synthetic inputs. Give typical inputs with --calib."
        )
    return notes
