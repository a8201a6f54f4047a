"""Signal-to-noise: of two versions of an output, and of a quantized graph against its float one."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from cnna.graph import Graph, Port, floats, reference
from cnna.graph.activation import by_channel
from cnna.graph.pieces import Region, part_of, regions
from cnna.quantize import emulation
from cnna.quantize.channels import ChannelTally
from cnna.report.quality import LayerQuality, OutputQuality, Quality

EXACT_DB = 200.0  # stands for infinity, which JSON lacks
_MOST_POWER = 10.0  # that a sample counts with, as a multiple of the median sample's
_MARGIN_DB = 10.0  # for chance, since an output may have few values


def signal_to_noise(exact: np.ndarray, ours: np.ndarray) -> float:
    """In dB, over the whole arrays."""
    flat = np.reshape(ours, (1, -1))
    return _decibels(*_powers(np.reshape(exact, (1, -1)), flat.__getitem__)[:, 0])


def least_agreement(graph: Graph, samples: Sequence[np.ndarray]) -> list[float]:
    """For each output of a model that rounds its maps, what any correct runtime reaches, in dB."""
    usual = emulation.predict(graph, samples)
    others = (emulation.predict(graph, samples, nudge) for nudge in emulation.other_roundings())
    found = [list(map(partial(agreement, graph), graph.outputs, usual, other)) for other in others]
    return [min(each) - _MARGIN_DB for each in zip(*found, strict=True)]


def agreement(graph: Graph, port: Port, expected: np.ndarray, found: np.ndarray) -> float:
    """Of two versions of an output, in dB."""
    judge = _misses if port.tensor in graph.classes else _powers
    return _levelled_decibels(judge(expected, found.__getitem__))


def measure(source: Graph, graph: Graph, samples: Sequence[np.ndarray]) -> Quality:
    """Run both graphs side by side."""
    parts: dict[str, list[np.ndarray]] = {name: [] for name in graph.tensors}
    saturated, classes = dict.fromkeys(graph.tensors, 0), graph.classes
    tallies = [ChannelTally(port, graph.tensors[port.tensor]) for port in graph.outputs]

    def compare(name: str, exact: np.ndarray, stored: np.ndarray) -> None:
        tensor, judge = graph.tensors[name], _misses if name in classes else _powers
        parts[name].append(judge(exact, lambda at: tensor.real(stored[at], at)))
        for tally in tallies:
            if tally.port.tensor == name and name not in classes:
                tally.add(exact, stored)
        if tensor.quantization is not None:
            fmt = tensor.format
            low, high = (
                by_channel(tensor.steps * (end - tensor.zero_points))
                for end in (fmt.lowest - 0.5, fmt.highest + 1)
            )
            for at in regions(exact.shape):
                beyond = (exact[at] < part_of(low, at)) | (exact[at] > part_of(high, at))
                saturated[name] += int(np.count_nonzero(beyond))

    for feeds in floats.chunks(source, samples):
        _side_by_side(source, graph, feeds, compare)

    powers = {name: np.concatenate(found, axis=1) for name, found in parts.items()}
    snr = {name: _levelled_decibels(found) for name, found in powers.items()}
    by_output = [list(map(_decibels, *powers[port.tensor])) for port in graph.outputs]
    steps: list[tuple[str, str, tuple[str, ...], str]]
    steps = [(port.name, "input", (), port.tensor) for port in graph.inputs]
    steps += [(layer.name, layer.op, layer.inputs, layer.output) for layer in graph.layers]
    rows, added = [], []
    for name, op, inputs, output in steps:
        values_seen = len(samples[0]) * math.prod(graph.tensors[output].shape)
        share = float(saturated[output] / values_seen)
        rows.append(LayerQuality(name, op, round(snr[output], 1), share))
        inherited = max((10 ** (-snr[source] / 10) for source in inputs), default=0.0)
        added.append(-math.inf if output in classes else 10 ** (-snr[output] / 10) - inherited)
    return Quality(
        source="ref",
        samples=len(samples[0]),
        snr_db=round(min(snr[port.tensor] for port in graph.outputs), 1),
        sample_snr_db=[round(min(each), 1) for each in zip(*by_output, strict=True)],
        worst_layer=rows[int(np.argmax(added))].name,
        layers=rows,
        outputs=[
            OutputQuality(
                tally.port.name,
                round(snr[tally.port.tensor], 1),
                [None if own is None else round(_decibels(*own), 1) for own in tally.powers()],
            )
            for tally in tallies
        ],
    )


def _side_by_side(
    source: Graph,
    graph: Graph,
    real: dict[str, np.ndarray],
    compare: Callable[[str, np.ndarray, np.ndarray], None],
) -> None:
    """Give `compare` each tensor as both graphs make it. `real` holds the inputs at first."""
    last_reader = {name: layer for layer in graph.layers for name in layer.inputs}
    stored = {name: graph.tensors[name].stored(x) for name, x in real.items()}
    for name in real:
        real[name] = emulation.on_grid(source, name, real[name])
        compare(name, real[name], stored[name])
    for layer, lowered in zip(source.layers, graph.layers, strict=True):
        name = layer.output
        sides = [
            (stored, partial(reference.run_layer, graph, lowered)),
            (real, partial(floats.run_layer, layer)),
        ]
        # In this order, one side's inputs are gone when the other needs the most memory.
        for values, run in sides if graph.tensors[name].quantization else reversed(sides):
            values[name] = run(values)
            for done in {n for n in layer.inputs if last_reader[n] is lowered}:
                del values[done]
        real[name] = emulation.on_grid(source, name, real[name])
        compare(name, real[name], stored[name])


def _powers(exact: np.ndarray, ours: Callable[[Region], np.ndarray]) -> np.ndarray:
    """The sums of squares of the signal and of the error, as (2, samples).

    `ours` gives each region of the other array. NaN and infinity must match.
    """
    powers = np.zeros((2, len(exact)))
    for at in regions(exact.shape):
        signal = exact[at].astype(np.float64, order="C")
        found = ours(at)
        with np.errstate(invalid="ignore"):
            error = signal - found
        if (odd := ~np.isfinite(signal)).any():
            alike = (signal == found) | (np.isnan(signal) & np.isnan(found))
            error[odd], signal[odd] = np.where(alike[odd], 0, np.inf), 0
        for total, values in zip(powers, (signal, error), strict=True):
            rows = values.reshape(len(values), -1)
            total[at[0]] += np.einsum("ij,ij->i", rows, rows)
    return powers


def _misses(exact: np.ndarray, ours: Callable[[Region], np.ndarray]) -> np.ndarray:
    """`_powers` for class numbers, which have no size. The noise is the share that differs.

    That share grows with the noise in the scores, and so compares with it: 1% is 40 dB.
    """
    missed = np.zeros(len(exact))
    for at in regions(exact.shape):
        differs = exact[at] != ours(at)
        missed[at[0]] += differs.reshape(len(differs), -1).sum(axis=1)
    return np.array([np.ones(len(exact)), (missed / exact[0].size) ** 2])


def _levelled_decibels(powers: np.ndarray) -> float:
    """Over all samples, with the loudest turned down, so that they cannot hide the others."""
    signal = powers[0]
    if signal.any():
        most = _MOST_POWER * statistics.median_low(signal[signal > 0].tolist())
        powers = powers * (most / np.maximum(signal, most))
    return _decibels(*powers.sum(axis=1))


def _decibels(signal: float, noise: float) -> float:
    if noise == 0:
        return EXACT_DB
    if signal == 0 or not math.isfinite(noise):
        return -EXACT_DB
    return float(np.clip(10 * math.log10(signal / noise), -EXACT_DB, EXACT_DB))
