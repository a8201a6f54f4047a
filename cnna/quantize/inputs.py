"""The calibration samples and the input sizes, in every form that `export` takes."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cnna.data import Dataset, arrays, pictures, read_data
from cnna.data.folders import MissingSplitError
from cnna.data.reader import sample_keys
from cnna.errors import CnnaError
from cnna.graph import Port, Shape
from cnna.graph.pieces import spread, taken
from cnna.importers.sizes import SizeHints
from cnna.network import Preprocessing
from cnna.network.samples import samples_by_port

MAX_SAMPLES = 512
_MAX_VALUES = 1 << 27  # of all samples together
_AMPLE_SAMPLES, _AMPLE_VALUES = 128, 1 << 24
_SYNTHETIC, _SYNTHETIC_SAMPLES = "synthetic", 4
_DEVIATIONS = 8  # that a range spans
_NAMES_LISTED = 5


@dataclass(frozen=True, eq=False)
class Samples:
    """One float32 array for each input, in the source model's layout.

    `numbers` has each sample's place among all that were given, and `files` the files of those.
    """

    arrays: list[np.ndarray]
    numbers: np.ndarray
    source: str
    preprocessing: Preprocessing | None
    notes: list[str] = field(default_factory=list)
    files: Sequence[str] | None = None

    def __len__(self) -> int:
        return len(self.arrays[0])

    @property
    def are_synthetic(self) -> bool:
        return self.source == _SYNTHETIC

    def refuse_all_zero(self) -> None:
        if not any(array.any() for array in self.arrays):
            raise CnnaError("the samples are all zero. Give typical inputs of the model.")

    def some(self, most: int) -> Samples:
        chosen = spread(len(self), most)
        arrays = [taken(array, chosen) for array in self.arrays]
        return replace(self, arrays=arrays, numbers=self.numbers[chosen])

    def named(self, places: Sequence[int] | np.ndarray) -> str:
        """What a message calls some of them."""
        numbers = np.sort(self.numbers[places])[:_NAMES_LISTED]
        listed = ", ".join(self.files[number] if self.files else str(number) for number in numbers)
        if len(places) > len(numbers):
            listed += f" and {len(places) - len(numbers)} more"
        noun = "sample" if len(places) == 1 else "samples"
        return listed if self.files else f"{noun} {listed} (counting from 0)"


def read_samples(
    calibration: Any,
    ports: Sequence[Port],
    preprocessing: Preprocessing | None,
    ranges: Sequence[tuple[float, float] | None] | None = None,
    most: int | None = None,
) -> Samples:
    """Of many samples this takes some, evenly spread. Synthetic ones fill the inputs' `ranges`."""
    most = most or most_samples(ports)
    if calibration is None:
        count = min(_SYNTHETIC_SAMPLES, most)
        found = _synthetic(ports, preprocessing, count)
        if ranges and not preprocessing:
            found = [
                _spanning(x, *ends) if ends else x for x, ends in zip(found, ranges, strict=True)
            ]
        return Samples(found, np.arange(count), _SYNTHETIC, preprocessing)
    if paths := _paths(calibration):
        shapes = {port.name: port.shape for port in ports}
        read = partial(read_data, paths, shapes, preprocessing=preprocessing)
        try:
            data = read(split="train")
        except MissingSplitError:
            data = read()
            data.notes.append(f"{data.source} has no train split, so its test split was used.")
        chosen = spread(len(data), most)
        found = samples_by_port(data.take(chosen), ports)
        steps = data.preprocessing or preprocessing
        return Samples(found, chosen, Path(data.source).name, steps, data.notes, data.names)
    if preprocessing and (frames := _pictures(calibration, preprocessing)):
        chosen = spread(len(frames), most)
        return Samples([frames.take(chosen)], chosen, "array", preprocessing)
    try:
        found = samples_by_port(calibration, ports)
    except CnnaError as error:
        raise CnnaError(f"cannot calibrate: {error}") from None
    chosen = spread(len(found[0]), most)
    found = [taken(array, chosen) for array in found]
    if preprocessing and found[0].dtype == np.uint8:  # pixels, as in a file
        pixels = np.moveaxis(found[0], 1, -1) if preprocessing.layout == "chw" else found[0]
        found = [preprocessing.normalize(pixels.reshape(len(pixels), *preprocessing.size, -1))]
    found = [np.asarray(array, np.float32) for array in found]
    return Samples(found, chosen, "array", preprocessing)


def _pictures(calibration: Any, steps: Preprocessing) -> Dataset | None:
    """Pillow images, or a camera's frames that are not of the model's own size and layout."""
    if isinstance(calibration, Image.Image):
        calibration = [calibration]
    if isinstance(calibration, list | tuple):
        return _listed_pictures(calibration, steps)
    if not isinstance(calibration, np.ndarray) or calibration.dtype != np.uint8:
        return None
    if calibration.ndim != 4 or calibration.shape[1:] == steps.shape:
        return None
    return pictures.from_pixels("the calibration array", calibration, steps)


def _listed_pictures(items: Sequence[Any], steps: Preprocessing) -> Dataset | None:
    def is_frame(x: Any) -> bool:
        return isinstance(x, np.ndarray) and x.dtype == np.uint8 and x.ndim in (2, 3)

    def sample(index: int) -> np.ndarray:
        item, name = items[index], f"calibration picture {index} (counting from 0)"
        read = pictures.from_image if isinstance(item, Image.Image) else pictures.from_pixels
        return np.asarray(read(name, item, steps).array(1))

    if not all(isinstance(it, Image.Image) or is_frame(it) for it in items):
        return None
    if all(is_frame(it) and steps.shape in (it.shape, it.shape[1:]) for it in items):
        return None
    return Dataset("pictures", len(items), lambda at: np.concatenate([sample(i) for i in at]))


def most_samples(ports: Sequence[Port]) -> int:
    return max(min(MAX_SAMPLES, _MAX_VALUES // sum(math.prod(port.shape) for port in ports)), 1)


def ample_samples(ports: Sequence[Port]) -> int:
    """More than these would only take an export's memory."""
    values = sum(math.prod(port.shape) for port in ports)
    return min(most_samples(ports), max(_AMPLE_VALUES // values, _AMPLE_SAMPLES))


def size_hints(input_shape: Any, calibration: Any) -> SizeHints:
    return SizeHints(partial(_asked_shape, input_shape), partial(_seen_shape, calibration))


def _paths(calibration: Any) -> list[Path]:
    listed = calibration if isinstance(calibration, list | tuple) else [calibration]
    return list(listed) if all(isinstance(item, str | os.PathLike) for item in listed) else []


def _synthetic(
    ports: Sequence[Port], preprocessing: Preprocessing | None, count: int
) -> list[np.ndarray]:
    generator = np.random.default_rng(0)
    if preprocessing:
        shape = (count, *preprocessing.size, preprocessing.depth)
        return [preprocessing.normalize(generator.integers(256, size=shape))]
    return [generator.standard_normal((count, *p.shape), np.float32) for p in ports]


def _spanning(normal: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.clip((low + high) / 2 + normal * ((high - low) / _DEVIATIONS), low, high)


def _asked_shape(asked: Any, name: str, place: int) -> Shape | None:
    """A shape, as numbers or as text like 3x224x224; for several inputs, a list or a dict."""
    if isinstance(asked, Mapping):
        asked = asked.get(name)
    elif isinstance(asked, list | tuple) and all(isinstance(s, str | list | tuple) for s in asked):
        asked = asked[place] if place < len(asked) else None
    if asked is None:
        return None
    text = asked if isinstance(asked, str) else " ".join(map(str, np.ravel(asked)))
    sizes = re.split(r"[\sxX,*\u00d7]+", text.strip("()[], "))
    if not all(re.fullmatch("0*[1-9][0-9]{0,17}", size) for size in sizes):
        raise CnnaError(f"{asked!r} is not an input shape. Write its sizes, such as 3x224x224.")
    return tuple(map(int, sizes))


def _seen_shape(calibration: Any, name: str, place: int) -> Shape | None:
    if isinstance(calibration, Mapping):
        calibration = calibration.get(name)
    elif isinstance(calibration, list | tuple):
        calibration = calibration[place] if place < len(calibration) else None
    if isinstance(calibration, str | os.PathLike):
        path = Path(calibration)
        kind = None if path.is_dir() else arrays.numpy_kind(path)
        stored = arrays.npz_keys(path) if kind == "npz" else []
        if keys := [key for key in stored if key == name] or sample_keys(stored):
            calibration = arrays.open_npz(path, keys[0])
        elif kind == "npy":
            calibration = arrays.open_npy(path)
    shape = getattr(calibration, "shape", ())
    return tuple(shape[1:]) if shape and all(shape[1:]) else None
