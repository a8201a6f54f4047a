"""Running a float graph as its file means it: every map that has a grid is rounded to it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cnna.graph import Graph, Shape, floats

Nudge = Callable[[Shape], np.ndarray | float]  # what to add before a rounding, in steps
_TIE = 2.0**-10  # of a step


def on_grid(graph: Graph, name: str, values: np.ndarray, nudge: Nudge | None = None) -> np.ndarray:
    if (grid := graph.grids.get(name)) is None:
        return values
    return grid.rounded(values, nudge(values.shape) if nudge else 0.0)


def emulated(
    graph: Graph, samples: Sequence[np.ndarray], nudge: Nudge | None = None
) -> Iterator[tuple[str, np.ndarray]]:
    """Each tensor by name, for a few samples at a time."""
    for feeds in floats.chunks(graph, samples):
        feeds = {name: on_grid(graph, name, x, nudge) for name, x in feeds.items()}
        yield from feeds.items()
        for layer, values in floats.walk(graph, feeds):
            name = layer.output
            values[name] = on_grid(graph, name, floats.run_layer(layer, values), nudge)
            yield name, values[name]


def predict(
    graph: Graph, samples: Sequence[np.ndarray], nudge: Nudge | None = None
) -> list[np.ndarray]:
    """One array for each output, in the source model's layout."""
    return floats.outputs(graph, emulated(graph, samples, nudge))


def other_roundings() -> list[Nudge]:
    """Ways in which a correct runtime may differ: in its ties, or by chance in any value.

    One value that rounds the other way moves many in the next layer, so after a few layers two
    runtimes differ about as much as each does from no rounding at all.
    """
    generator = np.random.default_rng(0)

    def by_chance(shape: Shape) -> np.ndarray:
        return generator.random(shape, np.float32) - np.float32(0.5)

    return [lambda _: _TIE, by_chance, by_chance]
