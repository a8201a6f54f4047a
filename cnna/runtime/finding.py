"""The pictures that `detect` and `segment` take, one by one, and their results in the same form."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from cnna.data import images
from cnna.network import Network
from cnna.runtime import inputs

Answer = TypeVar("Answer")


def for_each_picture(
    network: Network,
    x: Any,
    answers: Callable[[Iterator[inputs.Given]], Iterable[Answer]],
    decode: Callable[[Answer, Image.Image | None], Any],
) -> Any:
    """One result for one picture, an iterator for an iterator, and otherwise a list."""
    is_list = isinstance(x, list | tuple | deque)
    is_one = isinstance(x, str | bytes | Mapping) or hasattr(x, "shape")
    is_stream = isinstance(x, Iterable) and not (is_list or is_one)
    waiting: deque[Image.Image | None] = deque()

    def source() -> Iterator[inputs.Given]:
        for item in x if is_stream or is_list else [x]:
            for given, picture in _samples(network, item):
                waiting.append(picture)
                yield given

    found = (decode(answer, waiting.popleft()) for answer in answers(source()))
    if is_stream:
        return found
    results = list(found)
    is_folder = isinstance(x, str | os.PathLike) and os.path.isdir(x)
    return results if is_list or is_folder or len(results) != 1 else results[0]


def _samples(network: Network, x: Any) -> Iterator[tuple[inputs.Given, Image.Image | None]]:
    """The model's own inputs have no picture."""
    name, data = network.graph.inputs[0].name, inputs.dataset(network, x)
    if data is None:
        for sample in inputs.read(network, x).arrays[name]:
            yield inputs.Given({name: sample[None]}), None
        return
    for index, source in enumerate(data.sample_names):
        picture = data.picture(index)
        if picture and network.preprocessing:
            pixels = images.fit_image(picture, network.preprocessing, source)[None]
            yield inputs.Given({name: pixels}, from_pictures=True, pixels=True), picture
        else:
            yield inputs.read(network, picture or data.take(np.array([index]))), picture
