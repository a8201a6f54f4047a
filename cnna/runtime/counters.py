"""The core's own counts for each layer, from the records that its FENCEs log."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from cnna.compiler.program import Run
from cnna.hardware import isa

_NAMES = [field.name for field in isa.COUNTERS.fields]
_CYCLES = _NAMES.index("cycles")


def records(log: bytes) -> np.ndarray:
    """A log's bytes as a row of counts for each FENCE."""
    return np.frombuffer(log, "<u4").reshape(-1, isa.COUNTERS.size // 4)[:, : len(_NAMES)]


def unfinished_layer(run: Run, log: bytes) -> str | None:
    """The first layer without a record, in a log that was cleared before the run."""
    names = (step.layer for step in run.steps if step.instructions)
    return next(
        (name for name, row in zip(names, records(log), strict=False) if not row.any()), None
    )


def _by_step(run: Run, log: bytes, cycles: int) -> np.ndarray:
    counts = records(log)[: run.logged_steps].copy()
    counts[-1, _CYCLES] = cycles
    counts[1:] -= counts[:-1].copy()  # wraps, as the counters do
    return counts.astype(np.int64)


class Counters(Mapping[str, Counter[str]]):
    """By layer, summed over all runs since `clear`.

    Adding a run takes no Python for each layer; only reading does. The last run is not even summed
    until then, since most reports are never asked for.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._sums: dict[int, tuple[Run, np.ndarray]] = {}
        self._by_layer: dict[str, Counter[str]] | None = None
        self._last: tuple[Run, bytes, int] | None = None

    def add(self, run: Run, log: bytes, cycles: int) -> None:
        """`cycles` is the whole run's: its last layer's time runs until done."""
        if self._last:
            earlier, counts = self._last[0], _by_step(*self._last)
            _, sums = self._sums.setdefault(id(earlier), (earlier, np.zeros_like(counts)))
            sums += counts
        self._last, self._by_layer = (run, log, cycles), None

    def _layers(self) -> dict[str, Counter[str]]:
        if self._by_layer is None:
            layers: defaultdict[str, Counter[str]] = defaultdict(Counter)
            last = [(self._last[0], _by_step(*self._last))] if self._last else []
            for run, sums in [*self._sums.values(), *last]:
                steps = (step for step in run.steps if step.instructions)
                for step, row in zip(steps, sums.tolist(), strict=True):
                    layers[step.layer].update(dict(zip(_NAMES, row, strict=True)))
            self._by_layer = dict(layers)
        return self._by_layer

    def __getitem__(self, layer: str) -> Counter[str]:
        return self._layers()[layer]

    def __iter__(self) -> Iterator[str]:
        return iter(self._layers())

    def __len__(self) -> int:
        return len(self._layers())
