"""From a user's model to the trainable one, calibrated as export would calibrate it."""

from __future__ import annotations

import importlib.util
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

import numpy as np

from cnna.data.labels import label_names
from cnna.errors import CnnaError
from cnna.graph import Format, Graph
from cnna.importers.imported import Imported
from cnna.importers.sources import import_model
from cnna.network import Preprocessing
from cnna.quantize import ExportWarning, first_release
from cnna.quantize.calibrate import Calibration, calibrate
from cnna.quantize.exporter import checked_provenance, choose_preprocessing
from cnna.quantize.inputs import Samples, read_samples, size_hints
from cnna.quantize.scales import Scales
from cnna.quantize.widths import check_widths, narrowed
from cnna.train.checkpoint import FIRST_RELEASE, Checkpoint
from cnna.train.plan import Plan, without_weights
from cnna.train.untrained import standardized, with_new_head

if TYPE_CHECKING:
    from cnna.train.model import QuantizedModel

_NAMES_LISTED = 12
_COARSE_BITS = 5


@dataclass(frozen=True)
class Recipe:
    """What decides the trainable model, beside its source. `prepare` explains the fields."""

    format: Format
    auto_scale: bool
    classes: int | None
    freeze: Sequence[str]
    seed: int
    labels: tuple[str, ...] | None
    weight_bits: int | None
    dense_bits: int | None
    first_core: bool

    def __post_init__(self) -> None:
        check_widths(self.format, self.weight_bits, self.dense_bits)
        widths = {self.weight_bits, self.dense_bits} - {None, self.format.bits}
        if widths and not self.auto_scale:
            raise CnnaError(
                f"narrow weights need scales of their own, which plain {self.format} lacks. "
                "Leave out --no-auto-scale, or --weight-bits and --dense-bits."
            )
        if not 0 <= self.seed < 1 << 32:
            raise CnnaError(f"the seed is {self.seed}. Give a number from 0 to {(1 << 32) - 1}.")
        if self.classes is not None and self.classes < 2:
            raise CnnaError(f"a new head needs two or more classes, not {self.classes}. Add some.")
        patterns = [self.freeze] if isinstance(self.freeze, str) else self.freeze
        object.__setattr__(self, "freeze", tuple(patterns))


def prepare(
    model: Any,
    calibration: Any,
    format: str = "q2.14",
    *,
    auto_scale: bool = True,
    classes: int | None = None,
    freeze: str | Sequence[str] = (),
    seed: int = 0,
    weights: str | os.PathLike[str] | None = None,
    random_weights: bool = False,
    preprocessing: str | Mapping[str, Any] | Preprocessing | None = None,
    labels: str | os.PathLike[str] | Sequence[str] | None = None,
    input_shape: Any = None,
    outputs: str | Sequence[str] | None = None,
    weight_bits: int | None = None,
    dense_bits: int | None = None,
    first_core: bool = False,
) -> QuantizedModel:
    """Make a `keras.Model` that trains with the accelerator's rounding in the loop.

    Compile and fit it with any loss, callbacks and data. Its `to_network()` then gives the
    trained network. This needs Keras 3 on TensorFlow.

    Args:
        model: Any float model that `cnna.export` takes.
        calibration: Some of the training samples, in any form that `cnna.export` takes. The
            first scales come from them.
        format: The fixed-point format `"qI.F"`, as in `cnna.export`.
        auto_scale: Let each tensor and each channel of weights have a scale of its own. If
            False, every scale is 1 and the format is plain Qi.f.
        classes: Replace the last layer with a new one that scores this many classes.
        freeze: The names of layers that keep their weights, or patterns such as `"block1_*"`.
        seed: The seed for the weights of a new last layer.
        weights: As in `cnna.export`.
        random_weights: As in `cnna.export`.
        preprocessing: As in `cnna.export`.
        labels: As in `cnna.export`.
        input_shape: As in `cnna.export`.
        outputs: As in `cnna.export`.
        weight_bits: As in `cnna.export`. The weights train at this width.
        dense_bits: As in `cnna.export`. The dense layers' weights train at this width.
        first_core: As in `cnna.export`.

    Returns:
        The trainable model, calibrated and not yet compiled.

    Raises:
        CnnaError: If TensorFlow is missing, if the model is quantized already, or if
            `cnna.export` would refuse the model or an argument.
    """
    require_tensorflow()
    names, fmt = label_names(labels), Format.parse(format)
    recipe = Recipe(
        fmt, auto_scale, classes, freeze, seed, names, weight_bits, dense_bits, first_core
    )
    if calibration is None:
        raise CnnaError("training starts from calibration. Give some of the training samples.")
    hints = size_hints(input_shape, calibration)
    imported = import_model(
        model, weights=weights, random_weights=random_weights, hints=hints, outputs=outputs
    )
    steps = choose_preprocessing(preprocessing, imported)
    trainable = build(imported, read_samples(calibration, imported.graph.inputs, steps), recipe)
    for note in trainable.plan.provenance["warnings"]:
        warnings.warn(note, ExportWarning, stacklevel=2)
    return trainable


def build(
    imported: Imported, samples: Samples, recipe: Recipe, resumed: Checkpoint | None = None
) -> QuantizedModel:
    """A model that is `resumed` may be empty: the checkpoint's variables are to fill it."""
    samples.refuse_all_zero()
    refuse_quantized(imported.graph)
    graph = narrowed(imported.graph, recipe.weight_bits, recipe.dense_bits)
    frozen, untrained = frozen_layers(graph, recipe.freeze), set()
    if recipe.classes is not None:
        graph, head = with_new_head(graph, recipe.classes, recipe.seed)
        untrained.add(head)
        frozen -= {layer.name for layer in graph.layers if layer.output == head}
    kind = model_class()
    provenance = checked_provenance(imported, samples, list(samples.notes), timing_only=False)
    provenance["training"] = {"auto_scale": recipe.auto_scale}
    labels = recipe.labels or (None if recipe.classes else imported.labels)
    fmt, steps = recipe.format, samples.preprocessing
    if resumed and resumed.plan:
        plan = replace(resumed.plan, preprocessing=steps, labels=labels, provenance=provenance)
        model = kind(plan)
    else:
        plan = Plan(graph, fmt, recipe.auto_scale, {}, steps, labels, provenance)
        model = _started(kind, plan, samples.arrays, untrained, recipe.first_core, resumed)
    for part in model.convolutions:
        part.trainable = part.form.name not in frozen
    return model


def _started(
    kind: type[QuantizedModel],
    plan: Plan,
    samples: Sequence[np.ndarray],
    untrained: set[str],
    first_core: bool,
    earlier: Checkpoint | None,
) -> QuantizedModel:
    """Calibrate the plan's graph. An `earlier` checkpoint needs that done as in its own time."""
    graph, fmt = plan.graph, plan.format
    norms = {layer.output for layer in graph.weighted_layers if layer.untrained_norm}
    if untrained := untrained | norms:
        graph = standardized(graph, samples, untrained)
    # A plain format has one scale, and a batch norm would undo the channels' differences.
    by_channel = plan.auto_scale and not norms
    if earlier and earlier.version == FIRST_RELEASE:
        graph, places = first_release.calibrated(
            graph, samples, fmt, lift=by_channel, auto_scale=plan.auto_scale
        )
        return kind(replace(plan, graph=without_weights(graph), scale_places=places))
    calibrated = calibrate(graph, samples, fmt, by_channel, first_core or earlier is not None)
    plan = _with_scales(plan, calibrated.scales)
    if earlier:
        return kind(replace(plan, graph=without_weights(graph)))
    return _adopting(kind, plan, calibrated)


def _with_scales(plan: Plan, scales: Scales) -> Plan:
    plan = replace(plan, scale_places={name: place for place, name in enumerate(scales.own)})
    if not plan.auto_scale:
        return plan
    return replace(
        plan,
        profiles={name: own / own.max() for name, own in scales.own.items() if np.ptp(own)},
        floors=scales.floors,
        zero_points={name: zeros for name, zeros in scales.zero_points.items() if zeros.any()},
        wide=tuple(sorted(scales.wide)),
    )


def _adopting(kind: type[QuantizedModel], plan: Plan, calibrated: Calibration) -> QuantizedModel:
    graph = calibrated.corrected() if plan.auto_scale else calibrated.graph
    coarse = coarseness(graph, plan.format)
    clipped = tuple(name for name in coarse if coarse[name] and plan.auto_scale)
    model = kind(replace(plan, graph=without_weights(graph), clipped=clipped))
    if plan.auto_scale:
        model.scales.adopt(calibrated.scales.own)
    levels = model.scales.levels()
    for part, layer in zip(model.convolutions, graph.weighted_layers, strict=True):
        part.adopt(layer, float(calibrated.statistics[layer.output].peaks.max()))
        if part.is_clipped:
            part.hold_range(levels[layer.inputs[0]].step)
    model.to_network()  # whatever export would refuse is refused before training
    return model


def coarseness(graph: Graph, fmt: Format) -> dict[str, bool]:
    """By each layer's output: whether its weights must move far before their rounded values do."""
    layers = graph.learned_layers
    return {layer.output: (layer.weight_bits or fmt.bits) <= _COARSE_BITS for layer in layers}


def require_tensorflow() -> None:
    for package, title in (("tensorflow", "TensorFlow"), ("keras", "Keras")):
        if importlib.util.find_spec(package) is None:
            raise CnnaError(f"training needs {title}. In a clone, run: pip install '.[all]'")


def model_class() -> type[QuantizedModel]:
    """`QuantizedModel`, for which TensorFlow is loaded now."""
    require_tensorflow()
    from cnna.importers.from_keras.source import import_quietly

    try:
        import_quietly("tensorflow")
        keras = import_quietly("keras")
    except (ImportError, ValueError) as error:
        raise CnnaError(
            f"TensorFlow and Keras do not load: {error}. Unset KERAS_BACKEND if it is set; "
            "otherwise, in a clone, run: pip install '.[all]'"
        ) from None
    if keras.__version__.startswith("2.") or keras.backend.backend() != "tensorflow":
        raise CnnaError(
            f"training needs Keras 3 on TensorFlow, but this is Keras {keras.__version__} on "
            f"{keras.backend.backend()}. Set KERAS_BACKEND=tensorflow, or update Keras."
        )
    from cnna.train.model import QuantizedModel

    return QuantizedModel


def refuse_quantized(graph: Graph) -> None:
    if graph.grids or any(layer.weight_steps is not None for layer in graph.weighted_layers):
        raise CnnaError(
            "the model is quantized already. Train its float original, or run `cnna export` "
            "to keep its own weights and scales."
        )


def frozen_layers(graph: Graph, patterns: Sequence[str]) -> set[str]:
    names, frozen = [layer.name for layer in graph.weighted_layers], set[str]()
    for pattern in patterns:
        found = {name for name in names if name == pattern or fnmatchcase(name, pattern)}
        if not found:
            listed = ", ".join(map(repr, names[:_NAMES_LISTED]))
            more = " and others" if len(names) > _NAMES_LISTED else ""
            raise CnnaError(
                f"cannot freeze {pattern!r}: the layers with weights are {listed}{more}. "
                "Name one of them, or a pattern such as 'conv*'."
            )
        frozen |= found
    return frozen
