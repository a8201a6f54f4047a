"""Warnings about an output that quantizing spoils: as a whole, or in some channels or samples."""

from __future__ import annotations

import math

import numpy as np

from cnna.graph import Format, Graph
from cnna.quantize.inputs import Samples
from cnna.quantize.quality import least_agreement
from cnna.report.quality import OutputQuality, Quality

_FAR_BELOW_DB, _MANY_SAMPLES = 20.0, 0.25
_NOTICEABLE_DB = 20.0  # an error of a tenth of the answers' size
_LOST_SHARE = 0.75  # of the decibels that a whole output should have
_TELLING_VALUES, _FAINT_SHARE = 16, 0.1
_LISTED_CHANNELS = 6


def notes(report: Quality, samples: Samples, graph: Graph) -> list[str]:
    """For a float model, against whose answers the `report` was measured."""
    expected = _expected_db(graph.format)
    if report.snr_db < expected:
        return [
            f"The output's signal-to-noise is only {report.snr_db:.1f} dB, and most is lost in "
            f"{report.worst_layer!r}. Check that the calibration samples are typical, "
            "or use more bits or `cnna train`."
        ]
    few = min(math.prod(port.shape) for port in graph.outputs) < _TELLING_VALUES
    found = _lost_samples(report, samples, expected, few)
    made_by = {layer.output: layer.op for layer in graph.layers}
    for port, output in zip(graph.outputs, report.outputs, strict=True):
        if made_by.get(port.tensor) != "softmax":  # whose classes only count against each other
            found += _lost_channels(output, _LOST_SHARE * expected)
    return found


def against_own_rounding(
    report: Quality, samples: Samples, source: Graph, fmt: Format, checked_db: float
) -> list[str]:
    """For a model that is quantized already, whose answers are no surer than its own rounding.

    `checked_db` is how well the import agreed with the model's own runtime.
    """
    # On synthetic inputs even a good classifier wavers, so there only a gross loss is told.
    noticeable = -math.inf if samples.are_synthetic else _NOTICEABLE_DB
    wanted = max(_expected_db(fmt), noticeable)
    poor = [n for n, output in enumerate(report.outputs) if output.snr_db < wanted]
    least = least_agreement(source, samples.arrays) if poor else []
    if lost := [report.outputs[n] for n in poor if report.outputs[n].snr_db < least[n]]:
        return [
            f"The output {output.name!r} agrees with the quantized model to only "
            f"{output.snr_db:.1f} dB, and most is lost in {report.worst_layer!r}. Give typical "
            "inputs with --calib, and leave out any option that asks for fewer bits than q2.14 has."
            for output in lost
        ]
    if (reached := min(report.snr_db, checked_db)) < noticeable:
        return [
            f"The answers agree with the quantized model's to only {reached:.1f} dB. It rounds so "
            "coarsely that two correct runtimes may differ this much. Check the accuracy on your "
            "own data, or quantize the model with more bits."
        ]
    return []


def _expected_db(fmt: Format) -> float:
    """Below this, something is wrong beyond the format's own coarseness."""
    return 40.0 - 3.5 * (16 - fmt.bits)


def _lost_samples(report: Quality, samples: Samples, expected: float, few: bool) -> list[str]:
    """One sample that is lost is enough. Of those that are only poor, it takes many.

    An output of `few` values lies near zero by chance, so then the sample must be faint too.
    """
    by_sample = np.array(report.sample_snr_db)
    poor = by_sample < min(expected, report.snr_db - _FAR_BELOW_DB)
    if poor.sum() < max(_MANY_SAMPLES * len(samples), 2):
        swings = np.array([max(np.ptp(x[n]) for x in samples.arrays) for n in range(len(samples))])
        faint = swings < _FAINT_SHARE * np.median(swings)
        poor = (by_sample < _LOST_SHARE * expected) & (swings > 0) & (faint | (not few))
    if not poor.any():
        return []
    worst, best = int(np.where(poor, by_sample, np.inf).argmin()), int(by_sample.argmax())
    return [
        f"The output's signal-to-noise is {report.snr_db:.1f} dB as a whole, but far less on "
        f"{poor.sum()} of {len(samples)} samples: {samples.named([worst])} has "
        f"{by_sample[worst]:.1f} dB, where {samples.named([best])} has {by_sample[best]:.1f}. "
        "Check that all samples are scaled alike, or use more bits."
    ]


def _lost_channels(output: OutputQuality, least: float) -> list[str]:
    by_channel = output.channel_snr_db
    lost = sorted((db, n) for n, db in enumerate(by_channel) if db is not None and db < least)
    if not lost:
        return []
    listed = [f"channel {n} has {db:.1f} dB" for db, n in lost[:_LISTED_CHANNELS]]
    return [
        f"The output {output.name!r} has a signal-to-noise of {output.snr_db:.1f} dB as a whole, "
        f"but far less in {len(lost)} of its {len(by_channel)} channels: {', '.join(listed)}. "
        "If those matter, use more bits or `cnna train`."
    ]
