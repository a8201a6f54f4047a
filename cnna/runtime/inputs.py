"""What users give an `Accelerator`, as checked arrays by the name of each input."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from cnna.data import Dataset, images, pictures, read_data_for
from cnna.errors import CnnaError
from cnna.network import Network, Preprocessing
from cnna.network.samples import samples_by_port

Samples = dict[str, np.ndarray]
_GUESSED = (
    "No preprocessing was given at export, so pixels were scaled to 0..1. If the model was trained "
    "otherwise, export it with its own preprocessing."
)


@dataclass(frozen=True)
class Given:
    """`arrays` are the model's own inputs. `notes` say what was assumed in making them.

    If they are `random`, only the speed matters. If they are `pixels`, they are still uint8
    pictures of the network's size, which `normalized` finishes. If they are `private`, the caller
    has no way to write into them.
    """

    arrays: Samples
    from_pictures: bool = False
    notes: tuple[str, ...] = ()
    random: bool = False
    pixels: bool = False
    private: bool = False

    def normalized(self, network: Network) -> Given:
        if not (self.pixels and (steps := network.preprocessing)):
            return self
        arrays = {name: steps.normalize(x) for name, x in self.arrays.items()}
        return replace(self, arrays=arrays, pixels=False)


def read(network: Network, x: Any, most: int | None = None, *, pixels: bool = False) -> Given:
    """`x` is what `Network.predict` takes, paths, pictures, or a list that mixes them.

    Of a file or a stack of pictures, at most `most` samples are prepared. With `pixels`, a
    camera's frames are left as such.
    """
    if pixels and _are_frames(network.preprocessing, x):
        stack = x if x.ndim == 4 else x[None]
        return Given({network.graph.inputs[0].name: stack}, from_pictures=True, pixels=True)
    if isinstance(x, Given):
        return x if pixels else x.normalized(network)
    if isinstance(x, Iterator):
        raise CnnaError(
            f"a {type(x).__name__} cannot be an input. Give a path, a picture, an array or a list, "
            "or use `stream`."
        )
    if isinstance(x, deque):  # a camera's last frames
        x = list(x)
    ports = network.graph.inputs
    if len(ports) == 1 and isinstance(x, Mapping) and list(x) == [ports[0].name]:
        x = x[ports[0].name]
    if len(ports) == 1 and is_mixed_list(network, x):
        parts = [read(network, item, most, pixels=pixels) for item in x[:most]]
        if not (pixels := all(part.pixels for part in parts)):
            parts = [part.normalized(network) for part in parts]
        joined = np.concatenate([part.arrays[ports[0].name] for part in parts])
        notes = tuple(note for part in parts for note in part.notes)
        from_pictures = all(part.from_pictures for part in parts)
        return Given({ports[0].name: joined}, from_pictures, notes, pixels=pixels)
    data = dataset(network, x)
    if pixels and data and (fitted := _fitted(network.preprocessing, data)) is not None:
        return Given({ports[0].name: fitted}, from_pictures=True, pixels=True, private=True)
    arrays = samples_by_port(x if data is None else data.array(most), ports)
    by_name = {port.name: array for port, array in zip(ports, arrays, strict=True)}
    if data is None or data.preprocessing is None:
        return Given(by_name)
    return Given(by_name, from_pictures=True, notes=() if network.preprocessing else (_GUESSED,))


def _are_frames(steps: Preprocessing | None, x: Any) -> bool:
    """Whether it is one colour picture, or a stack of them, of the network's size already."""
    return (
        isinstance(x, np.ndarray)
        and x.dtype.type is np.uint8
        and steps is not None
        and steps.depth == 3
        and steps.resize is None
        and 3 not in steps.size  # or else the channels could be first
        and x.shape[-3:] == (*steps.size, 3)
        and x.ndim <= 4
        and x.size > 0
    )


def _fitted(steps: Preprocessing | None, data: Dataset) -> np.ndarray | None:
    """The pixels of one picture."""
    if steps and len(data) == 1 and (picture := data.picture(0)) is not None:
        return images.fit_image(picture, steps, data.names[0] if data.names else data.source)[None]
    return None


def frames(network: Network, source: Any) -> Iterator[Any]:
    """The items of a stream's source. One picture is none, though Python would iterate over it."""
    one_picture = (
        network.preprocessing is not None
        and _is_uint8(source)
        and (len(source.shape) == 2 or (len(source.shape) == 3 and source.shape[2] <= 4))
    )
    if not (one_picture or isinstance(source, str | bytes | Mapping)):
        with suppress(TypeError):
            return iter(source)
    what = "one picture" if one_picture else f"a {type(source).__name__}"
    raise CnnaError(
        f"a stream cannot take its frames from {what}. Give a list, a generator or another "
        "iterable of what `predict` takes."
    )


def paths_in(x: Any) -> list[Any]:
    listed = x if isinstance(x, list | tuple) else [x]
    return [item for item in listed if isinstance(item, str | os.PathLike)]


def is_mixed_list(network: Network, x: Any) -> bool:
    """Whether it lists pictures, and not only by their paths, so that each is read apart."""
    if not isinstance(x, list | tuple) or len(paths_in(x)) == len(x):
        return False
    shape = network.graph.inputs[0].shape
    if network.preprocessing is None and all(
        _is_uint8(item) and (len(x), *item.shape) == shape for item in x
    ):
        return False  # the rows of one sample
    return bool(paths_in(x)) or any(isinstance(item, Image.Image) or _is_uint8(item) for item in x)


def _is_uint8(x: Any) -> bool:
    return str(getattr(x, "dtype", "")).endswith("uint8")  # a framework's tensors too


def dataset(network: Network, x: Any) -> Dataset | None:
    """None if `x` is the model's own input."""
    if (paths := paths_in(x)) and (not isinstance(x, list | tuple) or len(paths) == len(x)):
        return read_data_for(network, paths)
    if len(network.graph.inputs) > 1:
        return None
    shape = network.graph.inputs[0].shape
    if isinstance(x, Image.Image):
        steps = network.preprocessing or Preprocessing.for_input(shape)
        return pictures.from_image(getattr(x, "filename", "") or "the picture", x, steps)
    if not _is_uint8(x):
        return None
    x = np.asarray(x)
    if network.preprocessing:
        return pictures.from_pixels("the uint8 array", x, network.preprocessing)
    if shape in (x.shape, x.shape[1:]):  # the model may well take bytes
        return None
    try:
        return pictures.from_pixels("the uint8 array", x, Preprocessing.for_input(shape))
    except CnnaError:  # it is no picture, or the model takes none: say what shape it does take
        return None


def count(x: Mapping[str, np.ndarray]) -> int:
    return len(next(iter(x.values())))


def made_up(network: Network, samples: int) -> Given:
    """Random samples, which span each input's range."""
    rng, graph, x = np.random.default_rng(0), network.graph, {}
    for port in graph.inputs:
        tensor = graph.tensors[port.tensor]
        noise = rng.uniform(-1, 1, (samples, *tensor.shape))
        real = tensor.real(noise * tensor.format.highest if tensor.quantization else noise)
        x[port.name] = port.from_tensor(real)
    return Given(x, random=True)
