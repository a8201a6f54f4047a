"""`cnna.export`: import, calibrate, check, quantize and measure."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any

from cnna import __version__
from cnna.data.labels import label_names
from cnna.errors import CnnaError
from cnna.graph import Format, Graph
from cnna.importers.imported import Imported
from cnna.importers.sources import import_model
from cnna.network import Network, Preprocessing
from cnna.network.detector import FAMILIES, Detector, detector_kind
from cnna.network.network import checked_labels
from cnna.ops import own_weights
from cnna.quantize import adoption, emulation, losses, outliers, quality
from cnna.quantize.calibrate import Calibration, calibrate
from cnna.quantize.inputs import Samples, ample_samples, read_samples, size_hints
from cnna.quantize.source_check import check_import
from cnna.quantize.widths import check_widths, narrowed

_MEASURED_SAMPLES = 32
_MEASURED_MACS = 4 * 10**10  # the exact reference is slower than float, so big networks get fewer


class ExportWarning(UserWarning):
    """An export succeeded, but there is something to know, such as a loss of accuracy.

    The network keeps the text of each in `provenance["warnings"]`.
    """


def export(
    model: Any,
    calibration: Any = None,
    format: str | None = None,
    *,
    weights: str | os.PathLike[str] | None = None,
    random_weights: bool = False,
    preprocessing: str | Mapping[str, Any] | Preprocessing | None = None,
    labels: str | os.PathLike[str] | Sequence[str] | None = None,
    input_shape: Any = None,
    outputs: str | Sequence[str] | None = None,
    weight_bits: int | None = None,
    dense_bits: int | None = None,
    first_core: bool = False,
    detector: str | None = None,
) -> Network:
    """Quantize a trained model into a `Network`, as `cnna export` does.

    The model is imported and checked against its own framework. Scales are then chosen from the
    calibration samples, and the result is compared with the float model. Anything doubtful
    gives an `ExportWarning`.

    Args:
        model: The path of an ONNX, Keras or TFLite file, a `keras.Model`, an `onnx.ModelProto`,
            or the name of a built-in model such as `"zoo:vgg16"`.
        calibration: Typical inputs: about eight at 16 bits, and fifty at 8 bits. Give an array in
            the model's own layout (a list or dict of them for several inputs), or the path of a
            .npy, a .npz or a folder of images or IDX files. With `preprocessing` or `detector`,
            a list of Pillow images or uint8 frames serves too. A model that is quantized already
            needs none. Without any, a float model gives a network that is fit only for timing.
        format: The fixed-point format `"qI.F"`, with I integer bits (the sign among them) and F
            fraction bits, 2 to 16 in all. The default is `"q2.14"`, and `"q2.6"` has 8 bits. A
            model that is quantized already gets the format that suits it.
        weights: For a built-in model, a Keras file to use in place of the published weights.
        random_weights: For a built-in model, draw seeded random weights, which serve for timing.
        preprocessing: How a picture becomes an input. Give a preset's name such as
            `"torchvision"`, or a dict such as `{"preset": "raw", "mean": 128}`. Its other keys
            are `resize`, `letterbox`, `interpolation`, `channels`, `layout`, `scale` and `std`.
        labels: The names of the classes in the model's order, or the path of a file of them.
        input_shape: One sample's shape, such as `(3, 224, 224)`, if the model leaves sizes open.
            By default it is that of the calibration samples.
        outputs: The names of the tensors, or of the Keras layers, at which the model is to end.
        weight_bits: A narrower width for the weights of all layers, from 2 bits to the format's.
        dense_bits: The same for the weights of the dense layers alone.
        first_core: Keep to what an overlay of the first release runs, which has no zero points
            and no 16-bit results in an 8-bit network.
        detector: `"yolov5"`, `"yolov8"`, `"yolox"` or `"ssd"`: how the outputs become boxes.

    Returns:
        The network. Its `provenance["quality"]` has each layer's signal-to-noise and saturation.

    Raises:
        CnnaError: If the model has a layer that cnna lacks, if an argument does not suit the
            model, or if the import disagrees with the model's own framework.
    """
    asked = None if format is None else Format.parse(format)
    check_widths(asked or adoption.FULL, weight_bits, dense_bits)
    kind = None if detector is None else detector_kind(detector)
    names = label_names(labels)
    hints = size_hints(input_shape, calibration)
    imported = import_model(
        model, weights=weights, random_weights=random_weights, hints=hints, outputs=outputs
    )
    steps = choose_preprocessing(preprocessing, imported, kind)
    layout = Detector.for_shapes(kind, imported.graph, steps.size) if kind and steps else None
    if names is not None:
        checked_labels(names, imported.graph, layout)
    is_quantized = bool(imported.graph.grids)
    samples = _samples(calibration, imported.graph, steps)
    uncalibrated = calibration is None and not is_quantized
    timing_only = uncalibrated or random_weights
    notes = list(samples.notes)
    if names is None:
        names = imported.labels
        notes += imported.label_notes
    if uncalibrated:
        notes.append(
            "No calibration data was given, so scales come from synthetic inputs and the "
            "network is fit for timing only. Give typical inputs with --calib."
        )
    if layout and steps:
        layout = layout.settled(
            emulation.predict(imported.graph, samples.some(2).arrays), steps.size
        )

    # Scales come before the check, since choosing them names a layer that gives NaN.
    graph = narrowed(imported.graph, weight_bits, dense_bits)
    scaled: adoption.Adoption | Calibration
    if is_quantized:
        scaled = adoption.adopt(graph, samples, asked, first_core)
        notes += scaled.notes
    else:
        scaled = _calibrated(graph, samples, asked or adoption.FULL, first_core)
    provenance = checked_provenance(imported, samples, notes, timing_only=timing_only)
    provenance["quantized_already"] = is_quantized
    del imported  # it may hold the source model too, and fitting the weights needs the room
    if isinstance(scaled, Calibration):
        quantized = scaled.quantized(fitted=not timing_only)
    else:
        quantized = scaled.quantized

    net = Network(quantized, samples.preprocessing, names, provenance, layout)
    notes += _measure(net, scaled.graph, samples)
    for note in notes:
        warnings.warn(note, ExportWarning, stacklevel=2)
    return net


def _samples(calibration: Any, graph: Graph, steps: Preprocessing | None) -> Samples:
    """Without a `calibration` they are synthetic, and fill the ranges of a quantized model."""
    ranges = adoption.input_ranges(graph) if calibration is None and graph.grids else None
    samples = read_samples(calibration, graph.inputs, steps, ranges, ample_samples(graph.inputs))
    samples.refuse_all_zero()
    return samples


def _calibrated(graph: Graph, samples: Samples, fmt: Format, first_core: bool) -> Calibration:
    """Weights that are narrow already stay as they are, for which each map needs a single scale."""
    packed = own_weights.with_packed_weights(graph, fmt, first_core)
    return calibrate(packed or graph, samples.arrays, fmt, not packed, first_core=first_core)


def choose_preprocessing(
    given: str | Mapping[str, Any] | Preprocessing | None,
    imported: Imported,
    detector: str | None = None,
) -> Preprocessing | None:
    """A `detector`'s family chooses between letterbox and stretch, unless a resize is given."""
    if given is None and imported.preprocessing is None and detector is None:
        return None
    ports = imported.graph.inputs
    if len(ports) > 1:
        what = "--detector" if detector else "preprocessing"
        raise CnnaError(f"{what} is for models with one image as input. Leave it out.")
    if isinstance(given, Preprocessing):
        if given.shape != ports[0].shape:
            raise CnnaError(
                f"the preprocessing makes images of shape {given.shape}, but the model takes "
                f"{ports[0].shape}. Use Preprocessing.for_input, or a preset's name."
            )
        return given
    options = {"preset": given} if isinstance(given, str) else dict(given or {})
    preset = options.pop("preset", None) or imported.preprocessing
    known = [field.name for field in fields(Preprocessing) if field.name != "size"]
    if unknown := options.keys() - known:
        raise CnnaError(
            f"{min(unknown)!r} is not a preprocessing setting. Use preset, {', '.join(known)}."
        )
    steps = Preprocessing.for_input(ports[0].shape, preset, **options)
    if detector and options.get("resize") is None:
        letterbox = options.get("letterbox", FAMILIES[detector].letterbox)
        return replace(steps, resize=None, letterbox=steps.letterbox or letterbox)
    return steps


def checked_provenance(
    imported: Imported, samples: Samples, notes: list[str], *, timing_only: bool
) -> dict[str, Any]:
    """Check the import against its source, and record that. `notes` become the warnings."""
    notes += outliers.loud_samples(samples)
    steps = samples.preprocessing
    if imported.preprocessing == "raw" and steps and steps.scale != 1:
        notes.append(
            "The model rescales pixels of 0 to 255 itself, so this preprocessing scales them "
            "twice. Unless it was trained that way, use --preprocess raw."
        )
    return {
        **imported.provenance,
        "cnna": __version__,
        "calibration": {"source": samples.source, "samples": len(samples)},
        "timing_only": timing_only,
        "check": check_import(imported, samples, notes),
        "warnings": notes,
    }


def _measure(net: Network, source: Graph, samples: Samples) -> list[str]:
    """Put the network's quality in its provenance, and give a warning for each loss."""
    affordable = _MEASURED_MACS // max(net.graph.total_macs, 1)
    measured = samples.some(max(min(_MEASURED_SAMPLES, affordable), 1))
    report = quality.measure(source, net.graph, measured.arrays)
    net.provenance["quality"] = asdict(report)
    if net.provenance["quantized_already"]:
        checked_db = check["snr_db"] if (check := net.provenance["check"]) else math.inf
        return losses.against_own_rounding(report, measured, source, net.graph.format, checked_db)
    if outliers.loud_samples(samples):  # they have their own warning, and no layer is to blame
        return []
    return losses.notes(report, measured, net.graph)
