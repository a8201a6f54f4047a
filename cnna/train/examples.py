"""Labelled samples: their classes, the validation split, and batches that stream from disk."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cnna.data import Dataset, folders
from cnna.data.scores import Scoring
from cnna.errors import CnnaError
from cnna.progress import Progress

_VALIDATION_SHARE, _MOST_VALIDATION = 0.1, 5000
_SCORED_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class Examples:
    """The samples of `data` at `indices`. `targets` has the class of every sample in `data`."""

    data: Dataset
    targets: np.ndarray
    indices: np.ndarray

    def __len__(self) -> int:
        return len(self.indices)

    def take(self, places: np.ndarray) -> Examples:
        return Examples(self.data, self.targets, self.indices[places])

    def batches(self, size: int) -> Iterator[tuple[Any, np.ndarray]]:
        """Samples and classes. The next batch is read while this one is in use."""
        parts = [self.indices[start : start + size] for start in range(0, len(self), size)]
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self.data.take, parts[0])
            for number, part in enumerate(parts, 1):
                samples = coming.result()
                if number < len(parts):
                    coming = reader.submit(self.data.take, parts[number])
                yield samples, self.targets[part]

    def accuracy(self, label: str, predict: Callable[[Any], Any], scoring: Scoring) -> float:
        """Top-1 of the first output, with ties settled as `cnna eval` settles them."""
        done = right = 0
        with Progress(label, len(self), "samples") as progress:
            for samples, targets in self.batches(_SCORED_AT_ONCE):
                right += int(np.sum(scoring.scores(predict(samples)).argmax(axis=1) == targets))
                done += len(targets)
                progress.update(done)
        return right / done


def data_classes(data: Dataset) -> int:
    """How many classes the data tells of."""
    data.check_classes()
    y = data.y
    assert y is not None
    if y.size > len(data):  # one-hot rows
        return y.size // len(data)
    if y.dtype.kind in "biuf" and np.isfinite(y).all():
        count = int(y.max()) + 1
        if count > len(data):
            raise CnnaError(
                f"{data.source} has the class {count - 1:,} among {len(data):,} samples. "
                "Number the classes from 0, without gaps."
            )
        return count
    return len(np.unique(y))


def check_folders(data: Dataset) -> None:
    """The reader goes by images, so it never sees a class folder that has none."""
    if data.names is not None and data.y is not None:
        seen = set(data.y.tolist())
        for folder in folders.entries(Path(data.source))[1]:
            if folder.name not in seen:
                raise CnnaError(
                    f"the class {folder.name!r} is empty: {folder} holds no JPEG, PNG or BMP "
                    "images. Add some, or remove the folder."
                )


def check_head(data: Dataset, classes: int) -> None:
    """Classes that do not fit the model most often mean that it is to learn new ones."""
    try:
        if data.classes is not None:
            data.targets(classes)
    except CnnaError as error:
        raise CnnaError(f"{error} To learn classes of your own, add --new-head.") from None


def check_labels(labels: Sequence[str] | None, classes: int) -> None:
    if labels is not None and len(labels) != classes:
        raise CnnaError(
            f"there are {len(labels)} labels, but the model has {classes} classes. "
            "Give one label for each, or add --new-head."
        )


def labelled(data: Dataset, classes: int, labels: Sequence[str] | None) -> Examples:
    """Every image is read once here, so that a bad one does not end the run in its first epoch."""
    examples = Examples(data, data.targets(classes, labels), np.arange(len(data)))
    if data.names is not None:
        with Progress("reading", len(data), "images") as progress:
            for index in range(len(data)):
                data.take(np.array([index]))
                progress.update(index + 1)
    return examples


def check_every_class(examples: Examples, classes: int, labels: Sequence[str] | None) -> None:
    empty = np.setdiff1d(np.arange(classes), examples.targets)
    if len(empty):
        name = repr(labels[empty[0]]) if labels else empty[0]
        others = f", nor of {len(empty) - 1} more" if len(empty) > 1 else ""
        raise CnnaError(
            f"the class {name} is empty: {examples.data.source} has no samples of it{others}. "
            "Add some, or number your classes from 0 without gaps and add --new-head."
        )


def class_names(examples: Examples) -> tuple[str, ...] | None:
    """The data's own names in the model's order, unless they only repeat the numbers."""
    y = examples.data.y
    if y is None or y.dtype.kind != "U":
        return None
    names = y.ravel()[np.unique(examples.targets, return_index=True)[1]].tolist()
    return None if names == list(map(str, range(len(names)))) else tuple(names)


def split(examples: Examples, validation: float | None, seed: int) -> tuple[Examples, Examples]:
    """Those to train on and those held out. Each class gives its share, but never its last."""
    total = len(examples)
    if validation is None:
        validation = min(_VALIDATION_SHARE, _MOST_VALIDATION / total)
    wanted = max(round(validation * total if validation < 1 else validation), 1)
    shuffled = np.random.default_rng(seed).permutation(total)
    by_class = shuffled[np.argsort(examples.targets[shuffled], kind="stable")]
    counts = np.bincount(examples.targets)
    ranks = np.arange(total) - np.repeat(np.cumsum(counts) - counts, counts)
    spare = np.flatnonzero(ranks > 0)
    if wanted > len(spare):
        raise CnnaError(
            f"{examples.data.source} has {total:,} samples in {len(counts):,} classes, too few to "
            f"hold {wanted:,} out for validation. Add samples, or lower --validation."
        )
    depth = ranks[spare] / np.repeat(counts, counts)[spare]
    held = np.sort(by_class[spare[np.argsort(depth, kind="stable")[:wanted]]])
    return examples.take(np.setdiff1d(np.arange(total), held)), examples.take(held)
