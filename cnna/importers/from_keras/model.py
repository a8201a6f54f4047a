"""Importing a Keras file or a live model."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Graph, unused_name
from cnna.importers.builder import Builder, Value, build
from cnna.importers.from_keras import files, source
from cnna.importers.from_keras.architecture import MODELS, Layer, flatten, parse, references
from cnna.importers.from_keras.ending import ended_at, kept_inputs, last_before
from cnna.importers.from_keras.layers import TRAINING_ONLY
from cnna.importers.from_keras.translate import CUSTOM, Problems, Translator, find_problems, label
from cnna.importers.imported import Imported
from cnna.importers.refusals import refuse
from cnna.importers.sizes import SizeHints, settle_shape

_HALF_AGREEMENT_DB = 20.0  # a 16-bit policy rounds every tensor, and cnna does not
_KEEP_PIXELS = (*MODELS, *TRAINING_ONLY, "InputLayer", "Resizing", "CenterCrop")


def import_keras(
    model: Any, hints: SizeHints | None = None, outputs: Sequence[str] = ()
) -> Imported:
    """`model` is the path of a file, or a model of `keras` or `tf_keras`."""
    return (_from_file if isinstance(model, Path) else _from_live)(model, hints, outputs)


def _from_file(path: Path, hints: SizeHints | None, outputs: Sequence[str]) -> Imported:
    with files.opened(path) as file:
        if not file.config:
            if not file.layer_weights():
                raise files.damaged(path, "it is an HDF5 file with other content")
            raise CnnaError(
                f"{path} holds weights, but no model. Build the model in Keras, load these weights "
                "and save it with model.save('model.keras'). For VGG16's weights, export zoo:vgg16 "
                "and name this file with --weights."
            )
        if file.major < 2:
            raise CnnaError(f"{path} is from Keras {file.version}. Save it again with Keras 2.")
        model = parse(file.config, file.major)
        _check_kind(model, str(path))
        if not file.is_archive and any(layer.config.get("lora_rank") for layer in model.walk()):
            raise CnnaError(
                f"{path} keeps LoRA weights apart from their kernels. Load it in Keras and save it "
                "with model.save('model.keras'), which merges them."
            )
        problems = find_problems(model, file.major)
        try:
            file.load_weights(model)
        except (KeyError, ValueError):
            if not problems:  # the weights of an unknown layer upset the count
                raise
        names = _ports(model, str(path))
    part = ended_at(model, outputs, str(path)) if outputs else None
    suffix = ".keras" if file.is_archive else ".h5"
    graph = _graph(model, part, names, str(path), file.major, problems, hints)
    return Imported(
        graph,
        {"model": path.name, "keras": file.version},
        "Keras",
        partial(source.run_file, path, file.config, file.major, suffix, part),
        preprocessing=_preset(model, graph),
    )


def _from_live(live: Any, hints: SizeHints | None, outputs: Sequence[str]) -> Imported:
    name = f"the model {live.name!r}"
    package = next(p for p in map(_package, type(live).__mro__) if p in ("keras", "tf_keras"))
    version = sys.modules[package].__version__
    major = int(version.split(".")[0])
    if _package(type(live)) != package:
        raise _subclassed(name, type(live).__name__)
    if not live.built or not getattr(live, "inputs", None):
        raise CnnaError(f"{name} is not built. Start it with keras.Input, or call it once.")
    custom = {
        f"{layer.name!r} ({type(layer).__name__})": CUSTOM
        for layer in _live_layers(live)
        if _package(type(layer)) != package
    }
    try:
        model = parse(json.loads(live.to_json()), major)
    except Exception as error:  # a custom layer may raise anything
        if custom:
            raise refuse(name, list(custom.items())) from None
        why = " ".join(str(error).split())[:200]
        raise CnnaError(f"Keras cannot describe {name} ({why}). Export it to ONNX.") from None
    _check_kind(model, name)
    problems = {**find_problems(model, major), **custom}
    try:
        _take_weights(model, live)
    except ValueError as error:
        if not problems:
            raise CnnaError(
                f"in {name}, {error}. Save it as a .keras file, and export that."
            ) from None
    half = any("float16" in str(layer.config.get("dtype")) for layer in model.walk())
    part = ended_at(model, outputs, name) if outputs else None
    graph = _graph(model, part, _ports(model, name), name, major, problems, hints)
    return Imported(
        graph,
        {"model": live.name, "keras": version},
        "Keras",
        partial(source.run_live, live, model, part),
        _HALF_AGREEMENT_DB if half else Imported.agreement_db,
        _preset(model, graph),
    )


def _preset(model: Layer, graph: Graph) -> str | None:
    """A model of images that starts by scaling bytes down must get them unscaled."""
    first = next((layer for layer in model.walk() if layer.kind not in _KEEP_PIXELS), model)
    if first.kind != "Rescaling" or len(graph.inputs) > 1:
        return None
    shape, scale = graph.inputs[0].shape, np.asarray(first.config["scale"], float)
    is_image = len(shape) == 3 and (shape[0] in (1, 3)) != (shape[2] in (1, 3))
    return "raw" if is_image and np.all((scale >= 1 / 256) & (scale <= 1 / 127)) else None


def _package(kind: type) -> str:
    return kind.__module__.split(".")[0]


def _live_layers(model: Any) -> Iterator[Any]:
    for layer in getattr(model, "layers", ()):
        yield layer
        yield from _live_layers(layer)


def _take_weights(layer: Layer, live: Any) -> None:
    inner = {setting: getattr(live, setting) for setting in layer.wrapped}
    if slots := files.own_slots(layer):
        borrowed = {id(weight) for part in inner.values() for weight in part.weights}
        own = [weight.numpy() for weight in live.weights if id(weight) not in borrowed]
        files.fill(slots, own)
    for setting, part in inner.items():
        _take_weights(layer.wrapped[setting], part)
    by_name = {child.name: child for child in live.layers} if layer.layers else {}
    for child in layer.layers:
        if child.name in by_name and not child.is_operator:
            _take_weights(child, by_name[child.name])


def _subclassed(name: str, kind: str) -> CnnaError:
    if kind.endswith("QuantizedModel"):
        return CnnaError(
            f"{name} was trained by cnna, and is quantized already. Load it in Python after "
            "`from cnna.train import QuantizedModel`, and call its to_network().save(...)."
        )
    return CnnaError(
        f"{name} is a subclass of keras.Model, whose layers only its code connects. Make it "
        "functional, as in keras.Model(x, model.call(x)), or export it to ONNX."
    )


def _check_kind(model: Layer, name: str) -> None:
    if model.is_custom or model.kind not in MODELS:
        raise _subclassed(name, model.kind)


Ports = tuple[dict[str, Any], list[str]]  # each input's declared shape, and the outputs' names


def _ports(model: Layer, name: str) -> Ports:
    if not model.layers:
        raise CnnaError(f"{name} has no layers. Export a model that has some.")
    if model.kind == "Sequential":
        first = model.layers[0]
        key = first.name if first.kind == "InputLayer" else "input"
        return {key: _declared_shape(model)}, [model.layers[-1].name]
    by_name = {layer.name: layer for layer in model.layers}
    shapes = [_declared_shape(by_name[use.layer]) for use in references(model.inputs)]
    return dict(zip(_names(model.inputs), shapes, strict=True)), _names(model.outputs)


def _names(nest: Any) -> list[str]:
    """A dict's keys, and otherwise the layers' names."""
    uses, names = references(nest), list[str]()
    keyed = isinstance(nest, dict) and len(nest) == len(uses)
    for wanted in sorted(nest) if keyed else [use.layer for use in uses]:
        names.append(unused_name(wanted, names))
    return names


def _declared_shape(layer: Layer) -> list[int | None] | None:
    """A Sequential's first layer counts before the shape that it was last built for."""
    if layer.layers and (first := _declared_shape(layer.layers[0])) is not None:
        return first
    shape = layer.config.get("batch_shape") or layer.config.get("batch_input_shape")
    if shape is None:
        return None
    if any(size is not None and int(size) < 1 for size in shape):
        raise ValueError(f"{shape} is not a shape")
    return [size and int(size) for size in shape[1:]]


def _graph(
    model: Layer,
    part: Layer | None,
    ports: Ports,
    name: str,
    version: int,
    known: Problems,
    hints: SizeHints | None,
) -> Graph:
    """Of the `part`, if the model is ended early. `ports` and `known` are the whole model's."""
    inputs, outputs = ports
    if part is not None:
        inputs = {key: inputs[key] for key in kept_inputs(list(inputs), model, part)}
        model, outputs = part, _names(part.outputs)
        slots = (slot for layer in part.walk() for slot in files.own_slots(layer))
        if all(role in layer.weights for layer, role in slots):  # a problem can stop their loading
            labels = set(map(label, part.walk()))
            known = {key: why for key, why in known.items() if key in labels}

    def describe(builder: Builder) -> None:
        problems = dict(known)
        try:
            values = [
                builder.input(key, settle_shape(key, shape, place, hints))
                for place, (key, shape) in enumerate(inputs.items())
            ]
            x = values[0] if model.kind == "Sequential" else values
            results = Translator(builder, name, version, problems).apply(model, [x], {})
        except CnnaError:
            if not problems:
                raise
        if problems:
            raise refuse(name, list(problems.items()), last_before(model, problems))
        results = flatten(results)
        keys = outputs if len(outputs) == len(results) else [outputs[0]] * len(results)
        taken: list[str] = []
        for key, value in zip(keys, results, strict=True):
            if not isinstance(value, Value):
                raise CnnaError(f"the output {key!r} of {name} is a constant. Remove that output.")
            taken.append(unused_name(key, taken))
            builder.output(taken[-1], value)

    return build(describe)
