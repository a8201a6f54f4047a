"""A model's JSON config, in any of the forms that Keras 2 and 3 have written, as one tree."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

MODELS = ("Sequential", "Functional", "Model")
# Layers that Keras Applications define for themselves: the module of each, and its settings.
APPLICATION_LAYERS = {
    "LayerScale": ("convnext", {"init_values", "projection_dim"}),
    "StochasticDepth": ("convnext", {"drop_path_rate"}),
    "CustomScaleLayer": ("inception_resnet_v2", {"scale"}),
}
_OWN_PACKAGES = ("keras", "tf_keras", "tensorflow")


@dataclass(frozen=True)
class Reference:
    """One result of one call of a layer."""

    layer: str
    call: int
    result: int


@dataclass(eq=False)
class Layer:
    """A layer, an operator or a model. `calls` holds arguments with `Reference`s in them."""

    kind: str
    name: str
    config: dict[str, Any]
    is_custom: bool = False
    is_operator: bool = False  # of keras.ops, whose class names overlap with those of layers
    calls: list[tuple[list[Any], dict[str, Any]]] = field(default_factory=list)
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    wrapped: dict[str, Layer] = field(default_factory=dict)  # by the setting that holds each
    layers: list[Layer] = field(default_factory=list)
    inputs: Any = None
    outputs: Any = None

    def walk(self) -> Iterator[Layer]:
        yield self
        for child in (*self.layers, *self.wrapped.values()):
            yield from child.walk()

    def roles(self) -> tuple[list[str], list[str]]:
        """The names of its float weights in Keras's order: those that train, then the others."""
        get, kind = self.config.get, "" if self.is_custom or self.is_operator else self.kind
        bias = ["bias"] * bool(get("use_bias", True))
        affine = ["gamma"] * bool(get("scale", True)) + ["beta"] * bool(get("center", True))
        if kind == "Dense" or (kind.startswith(("Conv", "DepthwiseConv")) and "LSTM" not in kind):
            return ["kernel", *bias], []
        if kind.startswith("SeparableConv"):
            return ["kernel", "pointwise", *bias], []
        if kind.endswith("BatchNormalization"):
            renorm = ["stddev", "renorm_mean", "renorm_stddev"] * bool(get("renorm"))
            return affine, ["mean", "variance", *renorm]
        if kind in ("LayerNormalization", "GroupNormalization"):
            return affine, []
        if kind == "Normalization" and get("mean") is None:
            return [], ["mean", "variance"]
        return {"PReLU": ["alpha"], "LayerScale": ["gamma"]}.get(kind, []), []


def parse(entry: dict[str, Any], version: int) -> Layer:
    """`version` is Keras's major one."""
    kind, config = entry["class_name"], entry["config"]
    config = {"layers": config} if isinstance(config, list) else config  # up to Keras 2.2.2
    name = entry.get("name") or config.get("name") or kind
    if not isinstance(kind, str) or not isinstance(name, str):
        raise TypeError("a layer's name is not text")
    layer = Layer(kind, name, {}, is_custom=not is_own(entry))
    if kind in MODELS and not layer.is_custom:
        layer.layers = [parse(child, version) for child in config["layers"]]
        built = (entry.get("build_config") or {}).get("input_shape")
        layer.config = {
            "trainable": config.get("trainable", True),
            "batch_shape": _decode(config.get("build_input_shape") or built),
        }
        if kind != "Sequential":
            _connect(layer, config, version)
    else:
        layer.config = {key: _decode(value) for key, value in config.items()}
        if isinstance(order := config.get("data_format"), str):
            layer.config["data_format"] = order.lower()  # as Keras does
        layer.wrapped = {
            key: parse(config[key], version)
            for key in ("layer", "activation")
            if isinstance(config.get(key), dict) and isinstance(config[key].get("config"), dict)
        }
        # An HDF5 file names no modules, but every layer has a `trainable` and no operator has.
        module = entry.get("module") or ""
        bare = version > 2 and not module and not config.keys() & {"trainable", "sparse"}
        layer.is_operator = bare or module.startswith("keras.src.ops")
    layer.calls = [_call(node) for node in entry.get("inbound_nodes") or []]
    return layer


def is_own(entry: dict[str, Any]) -> bool:
    """Whether a serialized class or function is Keras's, as far as the file tells."""
    if "module" in entry:
        return str(entry["module"]).split(".")[0] in _OWN_PACKAGES
    if entry["class_name"] in APPLICATION_LAYERS:  # users give these names to their own layers too
        _, settings = APPLICATION_LAYERS[entry["class_name"]]
        return entry["config"].keys() - {"name", "trainable", "dtype"} == settings
    return ">" not in entry["class_name"]


def flatten(nest: Any) -> list[Any]:
    """The leaves in Keras's order, which sorts a dict by its keys."""
    if isinstance(nest, dict):
        nest = [nest[key] for key in sorted(nest)]
    if isinstance(nest, list | tuple):
        return [leaf for part in nest for leaf in flatten(part)]
    return flatten([nest.start, nest.stop, nest.step]) if isinstance(nest, slice) else [nest]


def references(nest: Any) -> list[Reference]:
    return [leaf for leaf in flatten(nest) if isinstance(leaf, Reference)]


def substitute(nest: Any, resolve: Callable[[Reference], Any]) -> Any:
    if isinstance(nest, dict):
        return {key: substitute(part, resolve) for key, part in nest.items()}
    if isinstance(nest, list | tuple):
        return type(nest)(substitute(part, resolve) for part in nest)
    if isinstance(nest, slice):
        return slice(*substitute([nest.start, nest.stop, nest.step], resolve))
    return resolve(nest) if isinstance(nest, Reference) else nest


def _connect(model: Layer, config: dict[str, Any], version: int) -> None:
    """Count every layer's calls from 0. Keras may count a nested model's own graph as its first."""
    model.inputs, model.outputs = _decode(config["input_layers"]), _decode(config["output_layers"])
    if version > 2:
        first = {layer.name: 1 for layer in model.layers if layer.kind == "Functional"}
    else:
        used = references([model.outputs, [layer.calls for layer in model.layers]])
        first = {
            layer.name: min((use.call for use in used if use.layer == layer.name), default=0)
            for layer in model.layers
            if layer.kind in MODELS
        }

    def renumbered(use: Reference) -> Reference:
        return replace(use, call=max(use.call - first.get(use.layer, 0), 0))

    model.outputs = substitute(model.outputs, renumbered)
    if version == 2:
        for layer in model.layers:
            layer.calls = substitute(layer.calls, renumbered)


def _call(node: Any) -> tuple[list[Any], dict[str, Any]]:
    if isinstance(node, dict) and "args" in node:
        return _decode(node["args"]), _decode(node["kwargs"])
    # Keras 2 gives the first argument's tensors, each followed by all the other arguments.
    entry = node
    while not is_reference(entry):
        if not (entry and isinstance(entry, dict | list)):
            raise ValueError("a layer's inputs are not tensors")
        entry = next(iter(entry.values())) if isinstance(entry, dict) else entry[0]
    first = _decode(node)
    lone = isinstance(first, list) and len(first) == 1 and entry is not node
    return [first[0] if lone else first], _decode(entry[3]) if len(entry) > 3 else {}


def is_reference(value: Any) -> bool:
    """Whether this has the form [layer, call, result], perhaps with arguments after it."""
    return (
        isinstance(value, list)
        and len(value) in (3, 4)
        and isinstance(value[0], str)
        and isinstance(value[1], int)
    )


def _decode(value: Any) -> Any:
    if is_reference(value):
        constant = value[0] == "_CONSTANT_VALUE"
        return _decode(value[2]) if constant else Reference(value[0], value[1], int(value[2]))
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    inner: Any = value.get("config", value)
    match value.get("class_name"):
        case "__keras_tensor__":
            return _decode(list(inner["keras_history"]))
        case "__tuple__" | "TensorShape":
            items = inner if isinstance(inner, list) else inner.get("value", inner.get("items"))
            return _decode(items)
        case "__numpy__" | "__tensor__":
            return np.array(inner["value"])
        case "__ellipsis__":
            return ...
        case "__slice__":
            return _decode(inner)
        case None if value.get("type") == "ndarray":  # a number, in Keras 2.2
            return value["value"]
        case None if value.keys() == {"start", "stop", "step"}:
            return slice(*(_decode(value[key]) for key in ("start", "stop", "step")))
        case None:
            return {key: _decode(item) for key, item in value.items()}
    return value
