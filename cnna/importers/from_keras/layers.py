"""Keras's layers. Each function takes a layer and its input, in the model's own layout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from cnna.importers import operations as ops
from cnna.importers import windows
from cnna.importers.builder import Value
from cnna.importers.from_keras import activations, functions
from cnna.importers.from_keras.architecture import Layer
from cnna.importers.imported import Unsupported

Translation = Callable[[Layer, Any], Any]
_EPSILON = 1e-7  # keras.config.epsilon()

# These pass their input on unchanged, unless they are called with training=True.
TRAINING_ONLY = (
    *("Dropout", "SpatialDropout1D", "SpatialDropout2D", "AlphaDropout", "GaussianDropout"),
    *("GaussianNoise", "StochasticDepth", "RandAugment", "AugMix", "CutMix", "MixUp"),
    *("RandomFlip", "RandomRotation", "RandomTranslation", "RandomZoom", "RandomShear"),
    *("RandomHeight", "RandomWidth", "RandomPerspective", "RandomElasticTransform"),
    *("RandomBrightness", "RandomContrast", "RandomHue", "RandomSaturation", "RandomSharpness"),
    *("RandomColorJitter", "RandomColorDegeneration", "RandomGrayscale", "RandomInvert"),
    *("RandomPosterization", "RandomGaussianBlur", "RandomErasing"),
)
# A layer's `activation` is applied after its function.
LAYERS: dict[str, Translation] = dict.fromkeys(
    ("InputLayer", "Identity", "Activation", "ActivityRegularization", *TRAINING_ONLY),
    lambda layer, x: x,
)
LAYERS.update(
    Dense=lambda layer, x: windows.dense(x, layer.weights["kernel"].T, layer.weights.get("bias")),
    ReLU=lambda layer, x: activations.relu(
        x, *map(layer.config.get, ("negative_slope", "max_value", "threshold"))
    ),
    ThresholdedReLU=lambda layer, x: activations.relu(x, threshold=layer.config["theta"]),
    LeakyReLU=lambda layer, x: ops.leaky_relu(
        x, layer.config["alpha" if "alpha" in layer.config else "negative_slope"]
    ),
    PReLU=lambda layer, x: ops.leaky_relu(x, layer.weights["alpha"]),
    ELU=lambda layer, x: ops.each("elu", x, alpha=float(layer.config["alpha"])),
    Softmax=lambda layer, x: activations.softmax(x, layer.config.get("axis")),
    UnitNormalization=lambda layer, x: functions.unit_length(x, layer.config["axis"], 1e-12),
    Reshape=lambda layer, x: x.reshape((1, *layer.config["target_shape"])),
    Permute=lambda layer, x: x.transpose((0, *layer.config["dims"])),
    RepeatVector=lambda layer, x: ops.repeat(x.reshape((1, 1, -1)), layer.config["n"], 1),
    Concatenate=lambda layer, x: ops.concat(_listed(x), layer.config["axis"]),
    LayerScale=lambda layer, x: ops.scale(x, layer.weights["gamma"]),
    CustomScaleLayer=lambda layer, x: ops.add(x[0], x[1], layer.config["scale"]),
)


def _layer(*kinds: str) -> Callable[[Translation], Translation]:
    """A kind with {} stands for its 1-D and 2-D forms."""

    def register(translation: Translation) -> Translation:
        LAYERS.update({kind.format(rank): translation for kind in kinds for rank in ("1D", "2D")})
        return translation

    return register


def _listed(x: Any) -> list[Any]:
    return [functions.operand(part) for part in (x if isinstance(x, list) else [x])]


def _channels_last(layer: Layer) -> bool:
    return layer.config.get("data_format") != "channels_first"


def _spatial_axes(layer: Layer, x: Value) -> range:
    return range(1, x.ndim - 1) if _channels_last(layer) else range(2, x.ndim)


def _per_axis(layer: Layer, x: Value, key: str, default: Any = 1) -> list[int]:
    return np.broadcast_to(layer.config.get(key) or default, x.ndim - 2).tolist()


def _conv(layer: Layer, x: Value, kernel: np.ndarray, bias: Any, groups: int) -> Value:
    """`kernel` is (*size, in channels / groups, out channels)."""
    return windows.conv(
        x,
        np.moveaxis(kernel, (-1, -2), (0, 1)),
        bias,
        strides=_per_axis(layer, x, "strides"),
        dilations=_per_axis(layer, x, "dilation_rate"),
        padding=layer.config["padding"].lower(),
        groups=groups,
        channels_last=_channels_last(layer),
    )


@_layer("Conv{}")
def _plain_conv(layer: Layer, x: Value) -> Value:
    groups = layer.config.get("groups", 1)
    return _conv(layer, x, layer.weights["kernel"], layer.weights.get("bias"), groups)


@_layer("DepthwiseConv{}", "SeparableConv{}")
def _depthwise(layer: Layer, x: Value) -> Value:
    kernel, bias = layer.weights["kernel"], layer.weights.get("bias")
    groups, kernel = kernel.shape[-2], kernel.reshape(*kernel.shape[:-2], 1, -1)
    if "pointwise" not in layer.weights:
        return _conv(layer, x, kernel, bias, groups)
    pointwise = np.moveaxis(layer.weights["pointwise"], (-1, -2), (0, 1))
    x = _conv(layer, x, kernel, None, groups)
    return windows.conv(x, pointwise, bias, channels_last=_channels_last(layer))


@_layer("Conv{}Transpose")
def _conv_transpose(layer: Layer, x: Value) -> Value:
    kernel = np.moveaxis(layer.weights["kernel"], (-1, -2), (0, 1))
    strides, dilations = _per_axis(layer, x, "strides"), _per_axis(layer, x, "dilation_rate")
    given = np.array([x.shape[axis] for axis in _spatial_axes(layer, x)])
    extent = (np.array(kernel.shape[2:]) - 1) * dilations + 1
    full, same = (given - 1) * strides + extent, layer.config["padding"].lower() == "same"
    if layer.config.get("output_padding") is not None:
        size = full - same * (extent // 2 * 2) + _per_axis(layer, x, "output_padding", 0)
    else:
        size = given * strides if same else np.maximum(given * strides, full)
    return windows.conv_transpose(
        x,
        kernel,
        layer.weights.get("bias"),
        strides=strides,
        dilations=dilations,
        start=(np.maximum(full - size, 0) // 2).tolist(),
        size=size.tolist(),
        channels_last=_channels_last(layer),
    )


@_layer("MaxPooling{}", "AveragePooling{}")
def _pool(layer: Layer, x: Value) -> Value:
    settings: list[Any] = [
        layer.config.get(key) for key in ("pool_size", "strides", "padding", "data_format")
    ]
    return functions.pool(x, *settings, average=layer.kind.startswith("Average"))


@_layer("AdaptiveMaxPooling{}", "AdaptiveAveragePooling{}")
def _adaptive_pool(layer: Layer, x: Value) -> Value:
    given = [x.shape[axis] for axis in _spatial_axes(layer, x)]
    size, left_over = np.divmod(given, _per_axis(layer, x, "output_size"))
    if left_over.any():
        raise Unsupported("its output size does not divide its input's. Use a pool of fixed size")
    data_format, average = layer.config.get("data_format"), "Average" in layer.kind
    return functions.pool(x, size.tolist(), None, "valid", data_format, average=average)


@_layer("GlobalMaxPooling{}", "GlobalAveragePooling{}")
def _global_pool(layer: Layer, x: Value) -> Value:
    kind = "max" if "Max" in layer.kind else "mean"
    return ops.reduce(kind, x, _spatial_axes(layer, x), bool(layer.config.get("keepdims")))


def _along(x: Value, axes: Any, array: Any) -> np.ndarray:
    """An array with one value for each position along `axes`, shaped to broadcast against x."""
    kept = {range(x.ndim)[axis] for axis in np.ravel([] if axes is None else axes).astype(int)}
    array = np.asarray(array, np.float64)
    shape = [size if axis in kept else 1 for axis, size in enumerate(x.shape)]
    return array.reshape(shape if array.size > 1 else ())


def _affine(layer: Layer, x: Value) -> tuple[np.ndarray, np.ndarray]:
    axis, get = layer.config["axis"], layer.weights.get
    return _along(x, axis, get("gamma", 1.0)), _along(x, axis, get("beta", 0.0))


@_layer("BatchNormalization", "SyncBatchNormalization")
def _batch_norm(layer: Layer, x: Value) -> Value:
    gamma, beta = _affine(layer, x)
    axis = layer.config["axis"]
    mean, variance = (_along(x, axis, layer.weights[role]) for role in ("mean", "variance"))
    return ops.batch_norm(x, 0, mean, variance, layer.config["epsilon"], gamma, beta)


@_layer("LayerNormalization")
def _layer_norm(layer: Layer, x: Value) -> Value:
    axes = np.ravel(layer.config["axis"]).tolist()
    y = ops.along("normalize", x, axes, epsilon=layer.config["epsilon"])
    return ops.scale(y, *_affine(layer, x))


@_layer("GroupNormalization")
def _group_norm(layer: Layer, x: Value) -> Value:
    axis, groups = layer.config["axis"], layer.config["groups"]
    y = ops.group_norm(x, axis, groups if groups > 0 else x.shape[axis], layer.config["epsilon"])
    return ops.scale(y, *_affine(layer, x))


@_layer("Normalization")
def _normalization(layer: Layer, x: Value) -> Value:
    given = layer.weights or layer.config
    mean, variance = (_along(x, layer.config["axis"], given[key]) for key in ("mean", "variance"))
    deviation = np.maximum(np.sqrt(variance), _EPSILON)
    if layer.config.get("invert"):
        return ops.scale(x, deviation, mean)
    return ops.scale(x, 1 / deviation, -mean / deviation)


@_layer("Rescaling")
def _rescaling(layer: Layer, x: Value) -> Value:
    gain, offset = (np.asarray(layer.config[key], np.float64) for key in ("scale", "offset"))
    if gain.ndim == 1 and len(gain) not in (1, x.shape[-1]):  # saved with channels first
        gain = _along(x, 1, gain)
    return ops.scale(x, gain, offset)


@_layer("Flatten")
def _flatten(layer: Layer, x: Value) -> Value:
    moved = x if _channels_last(layer) or x.ndim < 3 else x.moveaxis(1, -1)
    return moved.reshape((1, -1))


def _padded(layer: Layer, x: Value, widths: Any) -> Value:
    """`widths` has a (before, after) for each spatial axis."""
    table = np.zeros((x.ndim, 2), np.int64)
    table[_spatial_axes(layer, x)] = widths
    return ops.pad(x, table[:, 0].tolist(), table[:, 1].tolist())


@_layer("ZeroPadding{}")
def _zero_padding(layer: Layer, x: Value) -> Value:
    return _padded(layer, x, layer.config["padding"])


@_layer("Cropping{}")
def _cropping(layer: Layer, x: Value) -> Value:
    return _padded(layer, x, np.negative(layer.config["cropping"]))


@_layer("CenterCrop", "RandomCrop")
def _centre_crop(layer: Layer, x: Value) -> Value:
    given = [x.shape[axis] for axis in _spatial_axes(layer, x)]
    spare = np.subtract(given, [layer.config["height"], layer.config["width"]])
    if spare.min() < 0 or (layer.kind == "RandomCrop" and spare.any()):
        raise Unsupported("its result depends on Keras's version. Use CenterCrop within the image")
    return _padded(layer, x, np.transpose([-(spare // 2), spare // 2 - spare]))


@_layer("UpSampling{}")
def _upsampling(layer: Layer, x: Value) -> Value:
    factors = zip(_spatial_axes(layer, x), _per_axis(layer, x, "size", 2), strict=True)
    if layer.config.get("interpolation", "nearest") == "nearest":
        for axis, factor in factors:
            x = ops.repeat(x, factor, axis)
        return x
    size = [x.shape[axis] * factor for axis, factor in factors]
    return functions.resize(x, **{**layer.config, "size": size})


@_layer("Resizing")
def _resizing(layer: Layer, x: Value) -> Value:
    return functions.resize(x, [layer.config["height"], layer.config["width"]], **layer.config)


_MERGES = {
    "Add": functions.add,
    "Average": functions.add,
    "Subtract": functions.subtract,
    "Multiply": functions.multiply,
    "Maximum": functions.maximum,
    "Minimum": functions.minimum,
}


@_layer(*_MERGES)
def _merge(layer: Layer, x: Sequence[Any]) -> Value:
    parts = _listed(x)
    merged = reduce(_MERGES[layer.kind], parts)
    return ops.scale(merged, 1 / len(parts)) if layer.kind == "Average" else merged


@_layer("Dot")
def _dot(layer: Layer, x: Sequence[Value]) -> Value:
    axes = np.broadcast_to(layer.config["axes"], 2).tolist()
    a, b = (part.moveaxis(axis, -1) for part, axis in zip(x, axes, strict=True))
    if layer.config.get("normalize"):
        a, b = (functions.unit_length(part, -1, _EPSILON**2) for part in (a, b))
    rows, columns = (part.reshape((1, -1, part.shape[-1])) for part in (a, b))
    shape = a.shape[1:-1] + b.shape[1:-1]
    return ops.matmul(rows, columns.moveaxis(1, 2)).reshape((1, *(shape or (1,))))
