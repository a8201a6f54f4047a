"""Samples that are read as they are needed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from cnna.data.arrays import Stored
from cnna.data.classes import check_form, class_numbers
from cnna.errors import CnnaError
from cnna.graph.pieces import blocks, spread
from cnna.network import Preprocessing

_BATCH_VALUES = 1 << 21
_BATCH_SAMPLES = 256


@dataclass(eq=False, repr=False)
class Dataset:
    """Samples for one model. They come as float32 in its own layout, with a leading sample axis.

    For a model with several inputs, they come as a dict of such arrays by input name.
    """

    source: str  # what messages call the data
    count: int
    take: Callable[[np.ndarray], Any]  # the samples at these indices
    names: Sequence[str] | None = None  # each sample's image file
    classes: Stored | None = None  # each sample's: a number, a one-hot row or a name
    preprocessing: Preprocessing | None = None  # what was applied, if the samples are images
    notes: list[str] = field(default_factory=list)  # what was assumed; show these to the user
    picture: Callable[[int], Image.Image | None] = lambda index: None  # a sample's, whole

    def __len__(self) -> int:
        return self.count

    def __repr__(self) -> str:
        return f"<Dataset {self.source}: {self.count} samples>"

    @property
    def sample_names(self) -> Sequence[str]:
        return self.names or [f"{self.source}[{index}]" for index in range(self.count)]

    @cached_property
    def y(self) -> np.ndarray | None:
        """The classes as found. They are unpacked only for those who ask."""
        if self.classes is None:
            return None
        self.check_classes()
        return self.classes.read()

    def check_classes(self, count: int | None = None) -> None:
        """Refuse from its header what gives no class to each sample, or none of `count`."""
        if self.classes is None:
            raise CnnaError(
                f"{self.source} does not give every sample a class. Use a .npz with x and y, "
                "IDX files with their labels, or a folder whose images all lie in class subfolders."
            )
        check_form(self.classes.shape, self.classes.dtype, self.count, count, self.source)

    def array(self, most: int | None = None) -> Any:
        """All samples, or at most `most`, spread evenly so that every class has its share."""
        return self.take(spread(self.count, self.count if most is None else most))

    def batches(self, size: int | None = None) -> Iterator[Any]:
        """All samples in order; by default, as many at a time as fit a few megabytes."""
        if size is None:
            first = self.array(1)
            arrays = first.values() if isinstance(first, dict) else [first]
            values = sum(math.prod(array.shape) for array in arrays)
            size = min(_BATCH_SAMPLES, _BATCH_VALUES // values)
        for part in blocks(self.count, size):
            yield self.take(np.arange(part.start, part.stop))

    def targets(self, classes: int, labels: Sequence[str] | None = None) -> np.ndarray:
        """Each sample's class number, for a model with this many scores and these labels.

        Adds to `notes` if the numbers rest on an assumption.
        """
        self.check_classes(classes)
        assert self.y is not None
        numbers, note = class_numbers(self.y, self.count, classes, labels, self.source)
        if note and note not in self.notes:
            self.notes.append(note)
        return numbers
