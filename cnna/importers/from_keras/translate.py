"""Walking a Keras model, with its nested and shared layers, and describing it to the builder."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cnna.importers.batches import MAX_MAPS
from cnna.importers.builder import Builder, Value
from cnna.importers.from_keras import functions
from cnna.importers.from_keras.activations import activation
from cnna.importers.from_keras.architecture import (
    MODELS,
    Layer,
    Reference,
    flatten,
    references,
    substitute,
)
from cnna.importers.from_keras.layers import LAYERS, TRAINING_ONLY
from cnna.importers.imported import MALFORMED, Unsupported
from cnna.importers.refusals import THREE_SPATIAL_AXES, misfit

Problems = dict[str, str]  # why each layer runs nowhere, by its label
CUSTOM = (
    "it is custom code, which cnna does not run. "
    "Write it with built-in layers or keras.ops, or export the model to ONNX"
)
_LAMBDA = (
    "a Lambda holds Python code, which cnna does not run. "
    "Write it with built-in layers or keras.ops, or export the model to ONNX"
)
_UNKNOWN = (
    "it is a custom layer or one that cnna lacks. "
    "Replace it, end the model before it, or export the model to ONNX"
)
_TENSORFLOW_LAYERS = ("TFOpLambda", "SlicingOpLambda")
# Other modules have functions of the same names that do something else.
_TENSORFLOW_NAME = re.compile(
    r"(?:compat\.v1\.)?(?:(?:math|nn|linalg|__operators__)\.)?(\w+)|image\.resize"
)


def label(layer: Layer) -> str:
    return f"{layer.name!r} ({layer.kind})"


def find_problems(model: Layer, version: int) -> Problems:
    """All that can be told from the config alone."""
    problems = {}
    for layer in model.walk():
        try:
            _check(layer, version)
        except Unsupported as reason:
            problems[label(layer)] = str(reason)
    return problems


def _check(layer: Layer, version: int) -> None:
    kind, config = layer.kind, layer.config
    if kind == "Lambda":
        raise Unsupported(_LAMBDA)
    if layer.is_custom:
        raise Unsupported(CUSTOM)
    if kind.endswith(("3D", "3DTranspose")):
        raise Unsupported(THREE_SPATIAL_AXES)
    if re.search("LSTM|GRU|RNN|Bidirectional", kind):
        raise Unsupported("cnna runs no recurrent layers. Export the convolutional part alone")
    if not (_function(layer) or kind in (*MODELS, "TimeDistributed") or kind in LAYERS):
        raise Unsupported(_UNKNOWN)
    if "_from_" in str(config.get("dtype")):  # a policy such as int8_from_float32
        raise Unsupported("it is quantized already. Export the float original")
    if str(order := config.get("data_format")) not in ("None", "channels_first", "channels_last"):
        raise Unsupported(f"its data_format is {order!r}. Use channels_first or channels_last")
    if kind == "Softmax" and not layer.is_operator and config.get("axis", -1) is None:
        raise Unsupported("it has no axis, and so mixes the samples. Give it one")
    if config.get("rms_scaling"):
        raise Unsupported("cnna has no rms_scaling. Turn it off, or export the model to ONNX")
    if "activation" in config and "activation" not in layer.wrapped:
        activation(config["activation"], version)
    if kind.startswith(("UpSampling", "Resiz")):
        functions.check_interpolation(config.get("interpolation", "nearest"))


def _function(layer: Layer) -> Callable[..., Any] | None:
    """The function that an operator stands for; None for a layer."""
    if layer.is_operator:
        name = re.sub("(?<=[a-z])(?=[A-Z])", "_", layer.kind).lower()
        found = functions.KERAS_OPS.get(name)
    elif layer.kind in _TENSORFLOW_LAYERS:
        name = layer.config["function"]
        known = _TENSORFLOW_NAME.fullmatch(name)
        found = functions.TENSORFLOW_OPS.get(known[1] or "resize") if known else None
    elif layer.kind == "TensorFlowOpLayer":
        name = layer.config["node_def"]["op"]
        found = functions.GRAPH_OPS.get(name)
    else:
        return None
    if found is None:
        raise Unsupported(f"cnna has no operator {name}. Replace it, or end the model before it")
    return found


class Translator:
    """Applies layers to the builder's values. What follows a problem is None."""

    def __init__(self, builder: Builder, source: str, version: int, problems: Problems) -> None:
        self._builder, self._source, self._version = builder, source, version
        self._problems = problems

    def apply(self, layer: Layer, args: list[Any], kwargs: Mapping[str, Any]) -> Any:
        """The layer's result: a value, or a list of them."""
        if label(layer) in self._problems:
            return None
        try:
            if not args:  # given by keyword
                key = next(key for key in ("inputs", "x", "x1", "data") if key in kwargs)
                args, kwargs = [kwargs[key]], {k: v for k, v in kwargs.items() if k != key}
            return self._translate(layer, args, kwargs)
        except Unsupported as reason:
            self._problems[label(layer)] = str(reason)
        except (*MALFORMED, StopIteration) as error:
            if not self._problems:
                raise misfit(self._source, f"layer {label(layer)}", error, "save") from None
        return None

    def _translate(self, layer: Layer, args: list[Any], kwargs: Mapping[str, Any]) -> Any:
        self._builder.layer_name = layer.name
        if function := _function(layer):
            return _call_function(function, layer, args, kwargs)
        x, training = args[0], {"training": kwargs.get("training")}
        if kwargs.get("mask") is not None and any(flatten(kwargs["mask"])):
            raise Unsupported("it is given a mask. Call it without one")
        if layer.kind == "Sequential":
            for child in layer.layers:
                x = None if x is None else self.apply(child, [x], training)
            return x
        if layer.kind in MODELS:
            return self._graph(layer, x, training)
        if layer.kind == "TimeDistributed":
            return self._frame_by_frame(layer.wrapped["layer"], x, training)
        learns = layer.kind.endswith("BatchNormalization") and layer.config.get("trainable", True)
        if training["training"] is True and (learns or layer.kind in TRAINING_ONLY):
            raise Unsupported("it is called with training=True. Build the model without that")
        y = LAYERS[layer.kind](layer, x)
        if "activation" in layer.wrapped:
            return self.apply(layer.wrapped["activation"], [y], {})
        return activation(layer.config.get("activation"), self._version)(y)

    def _graph(self, model: Layer, x: Any, inherited: Mapping[str, Any]) -> Any:
        inputs = references(model.inputs)
        if isinstance(x, dict) and not isinstance(model.inputs, dict):
            x = [x[use.layer] for use in inputs]
        results: dict[tuple[str, int], Any] = {
            (use.layer, use.call): value for use, value in zip(inputs, flatten(x), strict=True)
        }

        def resolve(use: Reference) -> Any:
            result = results[use.layer, use.call]
            return None if result is None else flatten(result)[use.result]

        waiting = [(layer, n) for layer in model.layers for n in range(len(layer.calls))]
        while waiting:
            later = []
            for layer, number in waiting:
                needed = references(layer.calls[number])
                if not all((use.layer, use.call) in results for use in needed):
                    later.append((layer, number))
                elif any(resolve(use) is None for use in needed):
                    results[layer.name, number] = None
                else:
                    args, kwargs = substitute(layer.calls[number], resolve)
                    if inherited["training"] and kwargs.get("training") is None:
                        kwargs = {**kwargs, **inherited}
                    results[layer.name, number] = self.apply(layer, args, kwargs)
            if len(later) == len(waiting):
                raise ValueError(f"nothing gives the inputs of {later[0][0].name!r}")
            waiting = later
        outputs = [resolve(use) for use in references(model.outputs)]
        if any(output is None for output in outputs):
            return None
        return outputs if len(outputs) > 1 else outputs[0]

    def _frame_by_frame(self, inner: Layer, x: Value, kwargs: Mapping[str, Any]) -> Any:
        if inner.kind in ("Dense", *TRAINING_ONLY):
            return self.apply(inner, [x], kwargs)
        if x.shape[1] > MAX_MAPS:
            raise Unsupported(f"it has over {MAX_MAPS} frames. Export the inner layer alone")
        frames = [self.apply(inner, [frame], kwargs) for frame in functions.unstack(x, axis=1)]
        return None if frames[0] is None else functions.stack(frames, 1)


def _call_function(
    function: Callable[..., Any], layer: Layer, args: list[Any], kwargs: Mapping[str, Any]
) -> Any:
    if layer.kind == "TensorFlowOpLayer":
        operands = flatten(args)
        for place, constant in sorted(layer.config["constants"].items(), key=lambda c: int(c[0])):
            operands.insert(int(place), constant)
        return function(*operands)
    settings = {**(layer.config if layer.is_operator else {}), **kwargs}
    given = {
        functions.SYNONYMS.get(key, key): value
        for key, value in settings.items()
        if value is not None and key not in ("name", "training")
    }
    parameters = inspect.signature(function).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in given.keys() - parameters.keys():
            if np.any(given.pop(key)) and key != "dtype":  # TensorFlow also stores defaults
                raise Unsupported(f"cnna lacks its argument {key}. Leave that out")
    return function(*args, **given)
