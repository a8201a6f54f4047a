"""How an image becomes a network's input. It is stored, so a board repeats calibration's steps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cnna.errors import CnnaError
from cnna.graph.pieces import regions

INTERPOLATIONS = ("nearest", "bilinear", "bicubic", "lanczos", "box")
CHANNEL_ORDERS = ("rgb", "bgr", "grey")
LAYOUTS = ("hwc", "chw", "hw")
LETTERBOXES = ("centre", "corner")
LETTERBOX_GREY = 114  # what the YOLO families pad with
MAX_RESIZE = 1 << 14

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
# Keras's load_img stretches to the target size, with nearest-neighbour sampling.
_KERAS = {"interpolation": "nearest"}
PRESETS: dict[str, dict[str, Any]] = {
    "unit": {},  # 0 to 1
    "raw": {"scale": 1.0},  # 0 to 255, for a model that rescales its own input
    "keras-caffe": {**_KERAS, "channels": "bgr", "scale": 1.0, "mean": (103.939, 116.779, 123.68)},
    "keras-tf": {**_KERAS, "scale": 1 / 127.5, "mean": (1.0,)},
    "keras-torch": {**_KERAS, **_IMAGENET},
    "torchvision": _IMAGENET,
}
_ALIASES = {"keras": "keras-caffe", "caffe": "keras-caffe", "tf": "keras-tf"}
_TORCHVISION_CROP = 224 / 256


class Placement(NamedTuple):
    """Where a resized picture lies in the network's input. A cropped one starts outside it."""

    left: int
    top: int
    columns: int
    rows: int


@dataclass(frozen=True)
class Preprocessing:
    """Resize, crop the centre to `size`, then (pixel * scale - mean) / std on pixels of 0 to 255.

    `resize` is the length of the shorter side, or (rows, columns); None stretches straight to
    `size`. `mean` and `std` hold one value, or one per channel in the order of `channels`.
    A `letterbox` keeps the whole picture and its shape instead, at the `centre` or in the top left
    `corner` of a grey input.
    """

    size: tuple[int, int]
    layout: str = "hwc"
    channels: str = "rgb"
    resize: int | tuple[int, int] | None = None
    interpolation: str = "bilinear"
    scale: float = 1 / 255
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    letterbox: str | None = None

    def __post_init__(self) -> None:
        _check_choice("layout", self.layout, LAYOUTS)
        _check_choice("channel order", self.channels, CHANNEL_ORDERS)
        _check_choice("interpolation", self.interpolation, INTERPOLATIONS)
        if self.layout == "hw" and self.channels != "grey":
            raise CnnaError("the layout hw has no channel axis. Set the channel order to grey.")
        if self.letterbox is not None:
            _check_choice("letterbox", self.letterbox, LETTERBOXES)
            if self.resize is not None:
                raise CnnaError("a letterbox keeps the whole picture. Leave out the resize.")
        # Lists, from JSON or a caller, become tuples, so that equal settings compare equal.
        settled: dict[str, Any] = {
            "size": _sides("size", self.size, (2,)),
            "scale": _numbers("scale", self.scale, 1)[0],
            "mean": _numbers("mean", self.mean, self.depth),
            "std": _numbers("std", self.std, self.depth),
        }
        if settled["scale"] == 0 or 0 in settled["std"]:
            raise CnnaError(
                "the preprocessing's scale and std cannot be zero. Use 1 for no change."
            )
        if self.resize is not None:
            sides = _sides("resize", self.resize, (1, 2))
            settled["resize"] = sides if len(sides) == 2 else sides[0]
            if np.any(np.less(sides, settled["size"])) or max(sides) > MAX_RESIZE:
                raise CnnaError(
                    f"cannot resize to {settled['resize']} and then crop to {settled['size']}. "
                    f"Resize to at least the crop's size and at most {MAX_RESIZE:,}."
                )
        for name, value in settled.items():
            object.__setattr__(self, name, value)

    @classmethod
    def for_input(
        cls, shape: Sequence[int], preset: str | None = None, **overrides: Any
    ) -> Preprocessing:
        """The steps for a model input of `shape` (no sample axis): a preset, `unit` by default.

        `overrides` are fields other than `size`; those that are None are left to the preset.
        """
        name = (preset or "unit").strip().lower()
        name = _ALIASES.get(name, name)
        _check_choice("preset", name, tuple(PRESETS))
        given = {
            key: value.strip().lower().replace("gray", "grey") if isinstance(value, str) else value
            for key, value in overrides.items()
            if value is not None
        }
        layout, size, depth = _image_form(tuple(shape), given.pop("layout", None))
        settings = {"channels": "grey" if depth == 1 else "rgb", **PRESETS[name]}
        if depth == 1:
            if len(settings.get("mean", ())) > 1 and not {"mean", "std"} <= given.keys():
                raise CnnaError(
                    f"the preset {name} is for colour images, but the model's input "
                    f"{tuple(shape)} is grey. Use the preset unit, with your own mean and std."
                )
            settings["channels"] = "grey"
        if name == "torchvision" and "letterbox" not in given:
            sides = tuple(round(side / _TORCHVISION_CROP) for side in size)
            settings["resize"] = sides[0] if size[0] == size[1] else sides
        steps = cls(size=size, layout=layout, **{**settings, **given})
        if steps.depth != depth:
            raise CnnaError(
                f"the channel order {steps.channels} does not suit the model's input "
                f"{tuple(shape)}. Use {'grey' if depth == 1 else 'rgb or bgr'}."
            )
        return steps

    @property
    def depth(self) -> int:
        return 1 if self.channels == "grey" else 3

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one finished sample."""
        sizes = {"h": self.size[0], "w": self.size[1], "c": self.depth}
        return tuple(sizes[axis] for axis in self.layout)

    def placement(self, width: int, height: int) -> Placement:
        """For a picture of this size. Rounding follows torchvision, Ultralytics and YOLOX."""
        down, across = self.size
        if self.letterbox:
            times, over = (down, height) if down * width < across * height else (across, width)
            if self.letterbox == "corner":
                return Placement(0, 0, *(max(side * times // over, 1) for side in (width, height)))
            columns, rows = (max(round(side * times / over), 1) for side in (width, height))
            return Placement((across - columns) // 2, (down - rows) // 2, columns, rows)
        if isinstance(self.resize, int):
            columns, rows = (self.resize * side // min(width, height) for side in (width, height))
        else:
            rows, columns = self.resize or self.size
        return Placement(round((across - columns) / 2), round((down - rows) / 2), columns, rows)

    def normalize(self, pixels: np.ndarray) -> np.ndarray:
        """Cropped RGB or grey pixels, (samples, rows, columns, depth), to float32 samples."""
        ordered = pixels[..., ::-1] if self.channels == "bgr" else pixels
        samples = np.empty((len(pixels), *self.shape), np.float32)
        chw = self.layout == "chw"
        values = np.moveaxis(samples, 1, -1) if chw else samples.reshape(pixels.shape)
        for at in regions(pixels.shape, whole=[3]):
            values[at] = (ordered[at].astype(np.float64) * self.scale - self.mean) / self.std
        return samples

    def __str__(self) -> str:
        def listed(values: Sequence[float]) -> str:
            return ", ".join(f"{value:g}" for value in values)

        size = "{}x{}".format(*self.size)
        if self.letterbox:
            geometry = f"letterbox to {size}, at the {self.letterbox}"
        elif self.resize is None:
            geometry = f"resize to {size}"
        elif isinstance(self.resize, int):
            geometry = f"resize the shorter side to {self.resize}, crop to {size}"
        else:
            geometry = f"resize to {self.resize[0]}x{self.resize[1]}, crop to {size}"
        return (
            f"{geometry} ({self.interpolation}); {self.channels}; scale {self.scale:g}; "
            f"mean {listed(self.mean)}; std {listed(self.std)}"
        )


def _check_choice(what: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise CnnaError(
            f"{value!r} is not a preprocessing {what}. Use one of {', '.join(choices)}."
        )


def _sides(what: str, value: Any, counts: tuple[int, ...]) -> tuple[int, ...]:
    sides = np.ravel(value)
    if sides.dtype.kind not in "iu" or len(sides) not in counts or sides.min() < 1:
        raise CnnaError(f"the preprocessing's {what} is {value!r}. Give whole numbers of pixels.")
    return tuple(sides.tolist())


def _numbers(what: str, value: Any, depth: int) -> tuple[float, ...]:
    numbers = np.ravel(value)
    if (
        numbers.dtype.kind not in "iuf"
        or len(numbers) not in (1, depth)
        or not all(map(math.isfinite, numbers))
    ):
        choice = "one finite number" + (f", or {depth} for the channels" if depth > 1 else "")
        raise CnnaError(f"the preprocessing's {what} is {value!r}. Give {choice}.")
    return tuple(map(float, numbers))


def _image_form(shape: tuple[int, ...], layout: str | None) -> tuple[str, tuple[int, int], int]:
    """The layout, size and channel count of the images that an input of `shape` takes."""
    if layout is not None:
        layout = layout.removeprefix("n")
        _check_choice("layout", layout, LAYOUTS)
    forms = []
    for candidate in [layout] if layout else LAYOUTS:
        if len(candidate) == len(shape):
            sizes = {"c": 1, **dict(zip(candidate, shape, strict=True))}
            if sizes["c"] in (1, 3):
                forms.append((candidate, (sizes["h"], sizes["w"]), sizes["c"]))
    if not forms:
        raise CnnaError(
            f"the model's input {shape} is not an image of 1 or 3 channels"
            f"{f' in the layout {layout}' if layout else ''}. Give its samples as a .npy file."
        )
    if len(forms) > 1:
        raise CnnaError(
            f"the model's input {shape} could have its channels first or last. "
            "Export it with the layout chw or hwc."
        )
    return forms[0]
