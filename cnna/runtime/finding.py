"""The pictures that `detect` and `segment` take, one by one, and their results in the same form."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from cnna.data import images
from cnna.errors import CnnaError
from cnna.network import Network
from cnna.runtime import inputs
from cnna.runtime.driver import Values
from cnna.runtime.image import Downloads
from cnna.vision import EarlyDecoder
from cnna.vision.heads import Map, Taken
from cnna.vision.results import Picture

Answer = TypeVar("Answer")
_Sample = tuple[inputs.Given, Picture | None]


@dataclass(frozen=True)
class Early:
    """Takes from a batch what is needed of the boxes that may pass a `score`."""

    decoder: EarlyDecoder
    score: float

    def sift(self, values: Values, downloads: Downloads, samples: int) -> list[Taken]:
        def held(name: str, sample: int) -> Map:
            if name in downloads:
                return Map(*downloads[name], sample)
            return Map.of(values[name][sample])

        heads = [port.tensor for port in self.decoder.front.outputs]
        return [
            self.decoder.candidates({name: held(name, sample) for name in heads}, self.score)
            for sample in range(samples)
        ]

    def from_values(self, values: Values) -> list[Taken]:
        return self.sift(values, {}, inputs.count(values))


def for_each_picture(
    network: Network,
    x: Any,
    batch: int,
    answers: Callable[[Iterator[inputs.Given]], Iterable[Iterable[Answer]]],
    decode: Callable[[Answer, Any], Any],
    as_image: bool = False,
) -> Any:
    """One result for one picture, an iterator for an iterator, and otherwise a list.

    A list fills batches, but a stream's items do not wait for each other. Unless it is wanted
    `as_image`, `decode` may get a picture as pixels.
    """
    is_list = isinstance(x, list | tuple | deque)
    is_one = isinstance(x, str | bytes | Mapping) or hasattr(x, "shape")
    is_stream = isinstance(x, Iterable) and not (is_list or is_one)
    waiting: deque[Picture | None] = deque()

    def source() -> Iterator[inputs.Given]:
        for item in x if is_stream else [x]:
            for given, pictures in _batches(_samples(network, item, as_image), batch):
                waiting.extend(pictures)
                yield given

    found = (decode(answer, waiting.popleft()) for each in answers(source()) for answer in each)
    if is_stream:
        return found
    results = list(found)
    is_folder = isinstance(x, str | os.PathLike) and os.path.isdir(x)
    is_stack = len(getattr(x, "shape", ())) == 4
    return results if is_list or is_folder or is_stack or len(results) != 1 else results[0]


def _batches(
    samples: Iterator[_Sample], batch: int
) -> Iterator[tuple[inputs.Given, list[Picture | None]]]:
    if batch == 1:
        yield from ((given, [picture]) for given, picture in samples)
        return
    for _, alike in groupby(samples, lambda it: replace(it[0], arrays={})):
        while part := list(islice(alike, batch)):
            first = part[0][0]
            arrays = {k: np.concatenate([it.arrays[k] for it, _ in part]) for k in first.arrays}
            yield replace(first, arrays=arrays), [picture for _, picture in part]


def _samples(network: Network, x: Any, as_image: bool) -> Iterator[_Sample]:
    """The model's own inputs have no picture."""
    if isinstance(x, list | tuple | deque):
        for item in x:
            yield from _samples(network, item, as_image)
        return
    name, steps = network.graph.inputs[0].name, network.preprocessing
    if steps and not as_image and images.needs_only_borders(x, steps):
        # The copy serves as the picture too, since a camera may fill its buffer again.
        pixels, own = images.with_borders(x, steps)
        yield inputs.Given({name: pixels[None]}, from_pictures=True, pixels=True), own
        return
    data = None if isinstance(x, inputs.Given) else inputs.dataset(network, x)
    if data is None:
        try:
            given = inputs.read(network, x, pixels=True)
        except CnnaError as error:
            what = f"an array of {x.dtype}" if hasattr(x, "dtype") else f"a {type(x).__name__}"
            raise CnnaError(
                f"{what} is not a picture. Give a path, a Pillow image, or uint8 pixels of "
                f"(rows, columns, 3). Nor is it the model's own input: {error}"
            ) from None
        for sample in given.arrays[name]:
            yield replace(given, arrays={name: sample[None]}), None
        return
    for index, source in enumerate(data.sample_names):
        picture: Image.Image | None = data.picture(index)
        if picture and steps:
            pixels = images.fit_image(picture, steps, source)[None]
            yield inputs.Given({name: pixels}, from_pictures=True, pixels=True), picture
        else:
            yield inputs.read(network, picture or data.take(np.array([index]))), picture
