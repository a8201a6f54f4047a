"""One reader for every form of INPUT and DATA.

Image files and IDX bytes are pixels, and always go through a preprocessing. Arrays of floats are
model inputs already, and never do. Arrays of uint8 are pixels if the network has a preprocessing.
All headers are judged before any array is unpacked.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from cnna import guard
from cnna.data import arrays, folders, images, pictures
from cnna.data.arrays import Stored
from cnna.data.dataset import Dataset
from cnna.errors import CnnaError
from cnna.network import Network, Preprocessing
from cnna.network.samples import check_samples

Shape = tuple[int, ...]
Source = str | os.PathLike[str]
Check = Callable[[Dataset], object]


def read_data(
    sources: Source | Sequence[Source],
    shapes: Mapping[str, Sequence[int]],
    *,
    preprocessing: Preprocessing | None = None,
    split: str | None = None,
    check: Check | None = None,
) -> Dataset:
    """Open samples for a model whose inputs have these `shapes`, by name, without the sample axis.

    `sources` is a .npy, a .npz, an image, a folder of images or a folder of IDX files; several are
    joined. For several inputs it is one .npz with an array for each, or one .npy for each.
    `split` is `test` (the default) or `train`, and matters only where the data has splits.
    `check` may refuse the data for its classes, before the samples are unpacked.
    """
    unpacking, notes = _Unpacking(), list[str]()
    data = _open(sources, shapes, preprocessing, split, unpacking, notes)
    if check:
        check(data)
    unpacking.finish()
    data.notes = list(dict.fromkeys(notes + data.notes))
    return data


def outline_data(
    sources: Source | Sequence[Source],
    shapes: Mapping[str, Sequence[int]],
    *,
    preprocessing: Preprocessing | None = None,
    split: str | None = None,
) -> Dataset:
    """`read_data` as far as the headers go, to judge all inputs before any is unpacked."""
    return _open(sources, shapes, preprocessing, split, _Unpacking(), [])


def _open(
    sources: Source | Sequence[Source],
    shapes: Mapping[str, Sequence[int]],
    preprocessing: Preprocessing | None,
    split: str | None,
    unpacking: _Unpacking,
    notes: list[str],
) -> Dataset:
    folders.check_split(split)
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not listed or not all(map(os.fspath, listed)):
        raise CnnaError("no samples were named. Give a .npy, a .npz, images or a folder.")
    paths = [Path(source) for source in listed]
    inputs = {name: tuple(shape) for name, shape in shapes.items()}
    if len(inputs) > 1:
        return _several_inputs(paths, inputs, unpacking)
    ((name, shape),) = inputs.items()
    reader = _Reader(name, shape, preprocessing, split, unpacking, notes)
    parts = [reader.open(path) for path in paths]
    return parts[0] if len(parts) == 1 else _joined(parts)


def read_data_for(
    net: Network,
    sources: Source | Sequence[Source],
    *,
    split: str | None = None,
    check: Check | None = None,
) -> Dataset:
    """`read_data` with a network's own shapes and preprocessing."""
    shapes = {port.name: port.shape for port in net.graph.inputs}
    return read_data(sources, shapes, preprocessing=net.preprocessing, split=split, check=check)


def sample_keys(keys: Sequence[str]) -> list[str]:
    """The arrays of a .npz that hold samples: x, x_test and the like, or else the only one."""
    names = ["x", *(f"x_{word}" for words in folders.SPLITS.values() for word in words)]
    return [key for key in keys if key.lower() in names or len(keys) == 1]


@dataclass
class _Unpacking:
    """The arrays whose headers have passed, and whose values are yet to be read."""

    pending: list[Callable[[], Dataset]] = field(default_factory=list)

    def defer(self, x: Stored, make: Callable[[np.ndarray], Dataset]) -> Dataset:
        """`make` gets the outline of `x` now, to refuse its shape, and its values at `finish`."""
        whole = cache(lambda: make(x.read()))
        self.pending.append(whole)
        return replace(
            make(x.outline), take=lambda at: whole().take(at), picture=lambda i: whole().picture(i)
        )

    def finish(self) -> None:
        for unpack in self.pending:
            unpack()


@dataclass
class _Reader:
    """Opens sources for a model with one input."""

    input_name: str
    shape: Shape
    preprocessing: Preprocessing | None
    split: str | None
    unpacking: _Unpacking
    notes: list[str]

    def open(self, path: Path) -> Dataset:
        if os.path.isdir(path):
            return self._folder(path)
        kind = arrays.numpy_kind(path)
        if kind == "npy":
            return self._array(str(path), arrays.open_npy(path))
        if kind == "npz":
            return self._npz(path)
        if arrays.idx_sets([path]):
            raise CnnaError(f"{path} is one IDX file of a set. Name its folder instead.")
        if path.suffix.lower() in (".npy", ".npz"):
            raise CnnaError(f"{path} is not a NumPy file. Write it with np.save or np.savez.")
        return self._image_files(str(path), [path])

    def _npz(self, path: Path) -> Dataset:
        keys = {key.lower(): key for key in arrays.npz_keys(path)}
        found = sample_keys(list(keys))
        if "x" in keys or self.input_name.lower() in keys:
            x, y = "x" if "x" in keys else self.input_name.lower(), "y"
        elif len(keys) == 1 and not found[0].startswith("x_"):
            x, y = found[0], ""
        elif found:
            x = folders.choose_split(found, self.split, path, self.notes)
            y = f"y{x[1:]}"
        else:
            raise CnnaError(
                f"{path} has no array named x, only {list(keys.values())}. "
                "Save it with np.savez(path, x=samples, y=classes)."
            )
        data = self._array(str(path), arrays.open_npz(path, keys[x]))
        data.classes = arrays.open_npz(path, keys[y]) if y in keys and y != x else None
        return data

    def _folder(self, folder: Path) -> Dataset:
        files, _ = folders.entries(folder)
        if sets := arrays.idx_sets(files):
            guard.will_read(file for pair in sets.values() for file in pair if file)
            return self._idx(*sets[folders.choose_split(sets, self.split, folder, self.notes)])
        everything = list(folders.files_below(folder))
        found = [file for file in everything if file.suffix.lower() in images.SUFFIXES]
        if not found:
            raise CnnaError(
                f"{folder} holds no JPEG, PNG or BMP images and no IDX files. "
                "Name a folder that does, or a .npy or .npz file itself."
            )
        guard.will_read(found)
        places = [file.relative_to(folder).parts for file in found]
        classes = [place[0] for place in places if len(place) > 1]
        labelled = len(classes) == len(found)
        if labelled and all(map(folders.is_split, set(classes))):
            chosen = folders.choose_split(set(classes), self.split, folder, self.notes)
            return self._folder(folder / chosen)
        if strays := sorted(set(everything) - set(found)):
            self.notes.append(
                f"Left out of {folder} as not JPEG, PNG or BMP: {strays[0].name}"
                + (f" and {len(strays) - 1} more." if len(strays) > 1 else ".")
            )
        data = self._image_files(str(folder), found)
        data.classes = Stored.of(np.array(classes)) if labelled else None
        return data

    def _idx(self, image_file: Path, label_file: Path | None) -> Dataset:
        source, x = str(image_file), arrays.open_idx(image_file)
        if x.dtype != np.uint8 or len(x.shape) < 3:
            data = self._array(source, x)
        elif self.shape == (math.prod(x.shape[1:]),):
            self.notes.append(f"The pixels of {source} were flattened and scaled to 0..1.")
            data = self.unpacking.defer(x, partial(_flattened, source, self.shape))
        else:
            data = self.unpacking.defer(x, partial(_pixels, source, self._image_steps()))
        data.classes = arrays.open_idx(label_file) if label_file else None
        return data

    def _array(self, source: str, x: Stored) -> Dataset:
        if x.dtype == np.uint8 and self.preprocessing:
            self.notes.append(
                f"{source} holds uint8 pixels, so they went through the preprocessing "
                f"({self.preprocessing}). Save floats to pass values unchanged."
            )
            return self.unpacking.defer(x, partial(_pixels, source, self.preprocessing))
        if x.dtype == np.uint8:
            self.notes.append(
                f"{source} holds uint8 values, which were passed unchanged. If the model expects "
                "scaled pixels, export it with a preprocessing or save scaled floats."
            )

        def read() -> np.ndarray:
            values = x.read()
            if self.preprocessing and _looks_like_pixels(values, self.preprocessing):
                self.notes.append(
                    f"{source} looks like pixels of 0 to 255, but {x.dtype} values are passed "
                    "unchanged. Save them as uint8 to have them preprocessed."
                )
            return values

        return self.unpacking.defer(replace(x, read=read), partial(_values, source, self.shape))

    def _image_files(self, source: str, files: list[Path]) -> Dataset:
        return pictures.from_files(source, files, self._image_steps())

    def _image_steps(self) -> Preprocessing:
        if self.preprocessing:
            return self.preprocessing
        steps = Preprocessing.for_input(self.shape)
        self.notes.append(
            f"No preprocessing was given at export, so pixels were scaled to 0..1 ({steps}). "
            "If the model was trained otherwise, export it with its own preprocessing."
        )
        return steps


def _looks_like_pixels(x: np.ndarray, steps: Preprocessing) -> bool:
    """Whether the values lie within 0 to 255, and reach well past what `steps` can make."""
    brightest = np.max((255 * steps.scale - np.array(steps.mean)) / steps.std)
    return bool(x.min() >= 0 and max(brightest, 0) + 1 < x.max() <= 255)


def _values(source: str, shape: Shape, x: np.ndarray) -> Dataset:
    """Model inputs. Grey images are often saved without their channel axis, so it may be absent."""
    if len(shape) == 3 and any(
        shape[axis] == 1 and x.shape[1:] == rest for axis, rest in ((0, shape[1:]), (2, shape[:2]))
    ):
        x = x.reshape(len(x), *shape)
    samples = check_samples(x, shape, source)
    return Dataset(source, len(samples), lambda at: np.asarray(samples[at], np.float32))


def _flattened(source: str, shape: Shape, x: np.ndarray) -> Dataset:
    flat = check_samples(x.reshape(len(x), *shape), shape, source)
    return Dataset(source, len(flat), lambda at: flat[at] / np.float32(255))


def _pixels(source: str, steps: Preprocessing, x: np.ndarray) -> Dataset:
    # A table of flattened images must not pass for one wide picture.
    if x.ndim == 2 and x.shape != steps.size:
        raise pictures.not_images(source, x)
    return pictures.from_pixels(source, x, steps)


def _joined(parts: list[Dataset]) -> Dataset:
    starts = np.cumsum([0, *map(len, parts)])

    def take(indices: np.ndarray) -> np.ndarray:
        owners = np.searchsorted(starts, indices, side="right") - 1
        local = indices - starts[owners]
        return np.concatenate([parts[o].take(local[i : i + 1]) for i, o in enumerate(owners)])

    def picture(index: int) -> Image.Image | None:
        owner = np.searchsorted(starts, index, side="right") - 1
        return parts[owner].picture(index - starts[owner])

    names = [name for part in parts for name in part.sample_names]
    steps = next((part.preprocessing for part in parts if part.preprocessing), None)
    source = f"{parts[0].source} with {len(parts) - 1} more"
    return Dataset(source, len(names), take, names, preprocessing=steps, picture=picture)


def _several_inputs(paths: list[Path], shapes: dict[str, Shape], unpacking: _Unpacking) -> Dataset:
    kinds = [None if os.path.isdir(path) else arrays.numpy_kind(path) for path in paths]
    source, y = ", ".join(map(str, paths)), None
    if kinds == ["npy"] * len(shapes):
        found = [(str(path), arrays.open_npy(path)) for path in paths]
    elif kinds == ["npz"] and set(shapes) <= set(keys := arrays.npz_keys(paths[0])):
        found = [(f"{name!r} in {source}", arrays.open_npz(paths[0], name)) for name in shapes]
        if "y" in keys and "y" not in shapes:
            y = arrays.open_npz(paths[0], "y")
    else:
        raise CnnaError(
            f"the network has {len(shapes)} inputs, {list(shapes)}. Give one .npz with an array "
            "of each name, or one .npy for each in that order."
        )
    parts = {
        name: unpacking.defer(x, partial(_values, what, shapes[name]))
        for name, (what, x) in zip(shapes, found, strict=True)
    }
    counts = [len(part) for part in parts.values()]
    if len(set(counts)) > 1:
        raise CnnaError(f"the inputs in {source} have {counts} samples. Give each the same number.")

    def take(indices: np.ndarray) -> dict[str, np.ndarray]:
        return {name: part.take(indices) for name, part in parts.items()}

    return Dataset(source, counts[0], take, classes=y)
