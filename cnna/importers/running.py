"""Giving samples to a model's own runtime and taking its answers, both as real values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cnna.graph.pieces import joined, taken
from cnna.importers.grids import Code
from cnna.importers.imported import SourceUnavailable

Feed = dict[str, np.ndarray]
Runtime = Callable[[Iterable[Feed]], Iterable[Sequence[np.ndarray]]]  # the outputs for each feed


@dataclass(frozen=True)
class Ends:
    """How the model takes its inputs and gives its outputs. `codes` are by name, for integers."""

    types: Mapping[str, np.dtype]
    scalars: set[str]
    batch: int
    outputs: Sequence[str]
    codes: Mapping[str, Code]


def run(runtime: Runtime, ends: Ends, samples: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Outputs as (samples, values). A fixed batch is filled with different samples."""
    arrays = {}
    for (name, dtype), real in zip(ends.types.items(), samples, strict=True):
        array = ends.codes[name].integers(real) if name in ends.codes else real
        arrays[name] = array.astype(dtype, copy=False)
        if dtype.kind in "iub" and not np.array_equal(arrays[name], array):
            raise SourceUnavailable(f"the input {name!r} takes whole numbers")
    count, batch, results = len(samples[0]), ends.batch, []

    def feed(first: int) -> Feed:
        chosen = np.arange(first, first + batch) % count
        return {
            k: x[first, ...] if k in ends.scalars else taken(x, chosen) for k, x in arrays.items()
        }

    try:
        for outputs in runtime(map(feed, range(0, count, batch))):
            pairs = dict(zip(ends.outputs, outputs, strict=True)).items()  # one may be listed twice
            results.append(
                [np.ravel(ends.codes[k].real(y) if k in ends.codes else y) for k, y in pairs]
            )
    except ImportError:
        raise SourceUnavailable("it is not installed") from None
    except Exception as error:  # its errors share no base class
        raise SourceUnavailable(" ".join(str(error).split())[:300]) from None
    return [_by_sample(joined(y), len(results) * batch)[:count] for y in zip(*results, strict=True)]


def _by_sample(values: np.ndarray, count: int) -> np.ndarray:
    """An output that has merged its samples gives none."""
    return values.reshape(count, -1) if len(values) % count == 0 else np.empty((count, 0))
