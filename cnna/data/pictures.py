"""Pictures as samples: files, Pillow images, and arrays of uint8."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cnna.data import images
from cnna.data.dataset import Dataset
from cnna.errors import CnnaError
from cnna.network import Preprocessing

_MOST_CHANNELS = 4  # grey, grey with alpha, RGB or RGBA


def from_files(source: str, files: Sequence[Path], steps: Preprocessing) -> Dataset:
    def picture(index: int) -> Image.Image:
        return images.read_image(files[index])

    def take(at: np.ndarray) -> np.ndarray:
        pixels = [images.fit_image(picture(index), steps, files[index]) for index in at]
        return steps.normalize(np.stack(pixels))

    names = list(map(str, files))
    return Dataset(source, len(files), take, names, preprocessing=steps, picture=picture)


def from_image(source: str, image: Image.Image, steps: Preprocessing) -> Dataset:
    whole = images.upright(image, source)

    def take(at: np.ndarray) -> np.ndarray:
        return steps.normalize(images.fit_image(whole, steps, source)[None][at])

    return Dataset(source, 1, take, preprocessing=steps, picture=lambda index: whole)


def from_pixels(source: str, x: np.ndarray, steps: Preprocessing) -> Dataset:
    """One picture or a stack of them, of any size, with channels last, first or absent."""
    stack = _stacked(x, steps)
    if stack is None:
        raise not_images(source, x)
    stack = stack[..., : 3 if stack.shape[3] >= 3 else 1]  # alpha is dropped, as from a file
    ready = stack.shape[1:] == (*steps.size, steps.depth) and steps.resize is None

    def picture(index: int) -> Image.Image:
        return Image.fromarray(stack[index, ..., 0] if stack.shape[3] == 1 else stack[index])

    def take(at: np.ndarray) -> np.ndarray:
        if ready:
            return steps.normalize(stack[at])
        return steps.normalize(np.stack([images.fit_image(picture(i), steps, source) for i in at]))

    return Dataset(source, len(stack), take, preprocessing=steps, picture=picture)


def not_images(source: str, x: np.ndarray) -> CnnaError:
    return CnnaError(
        f"{source} has the shape {x.shape}, which is not a set of images. "
        "Give (N, rows, columns) or (N, rows, columns, 3)."
    )


def as_pixels(data: Dataset, steps: Preprocessing | None) -> Dataset:
    """If it is colour pictures with this preprocessing, they stay uint8 pixels of the input's size.

    A batch that holds more than pictures is normalised by `data` itself.
    """
    if steps is None or steps.depth != 3 or steps != data.preprocessing:
        return data
    names = data.sample_names

    def take(at: np.ndarray) -> Any:
        fitted = []
        for index in at:
            if (picture := data.picture(index)) is None:
                return data.take(at)
            fitted.append(images.fit_image(picture, steps, names[index]))
        return np.stack(fitted)

    return replace(data, take=take)


def _stacked(x: np.ndarray, steps: Preprocessing) -> np.ndarray | None:
    """As (samples, rows, columns, channels), if the axes can be read so. The model's own shape
    decides first, and then a last axis that is short enough to be channels."""
    if not x.size or x.ndim not in (2, 3, 4):
        return None
    if x.shape == steps.shape:
        x = x[None]
    if x.shape[1:] == steps.shape:
        planar = steps.layout == "chw"
        return np.moveaxis(x, 1, -1) if planar else x.reshape(len(x), *steps.size, steps.depth)
    if x.ndim == 2:
        return x[None, ..., None]
    if x.ndim == 3 and x.shape[1:] == steps.size and steps.depth == 1:
        return x[..., None]
    if x.shape[-1] <= _MOST_CHANNELS:
        return x if x.ndim == 4 else x[None]
    if x.ndim == 4:
        return np.moveaxis(x, 1, -1) if x.shape[1] in (1, 3, 4) else None
    if steps.layout == "chw" and len(x) == steps.depth:
        return np.moveaxis(x, 0, -1)[None]
    return x[..., None]
