"""Matching the classes found in data to a model's scores."""

from __future__ import annotations

import math
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cnna.errors import CnnaError


def check_form(
    shape: tuple[int, ...], dtype: np.dtype, samples: int, classes: int | None, source: str
) -> None:
    """Refuse an array that holds neither numbers, one-hot rows nor names, one for each sample."""
    if shape[:1] != (samples,):
        raise CnnaError(
            f"{source} has {samples} samples, but classes of shape {shape}. Give one for each."
        )
    width = math.prod(shape[1:])
    one_hot = dtype.kind in "biuf" and width == (classes or max(shape[1:], default=1)) > 1
    if not one_hot and (width != 1 or dtype.kind not in "biufUS"):
        raise CnnaError(
            f"the classes in {source} are {dtype} of shape {shape}. Give a class number for each "
            f"sample, or one-hot rows{f' of {classes}' if classes else ''}."
        )


def class_numbers(
    y: np.ndarray, samples: int, classes: int, labels: Sequence[str] | None, source: str
) -> tuple[np.ndarray, str | None]:
    """Numbers, one-hot rows or names as class numbers, with a note on anything assumed."""
    check_form(y.shape, y.dtype, samples, classes, source)
    rows = y.reshape(samples, -1)
    if y.dtype.kind == "U" and _holds_false_characters(y):
        raise CnnaError(f"the names in y of {source} are damaged. Save the file again.")
    if y.dtype.kind in "US":
        names, places = np.unique(rows[:, 0], return_inverse=True)
        texts = [n.decode(errors="replace") if isinstance(n, bytes) else n for n in names.tolist()]
        numbers, note = _numbers_of_names(texts, classes, labels, source)
        return np.array(numbers, np.int64)[places], note
    if rows.shape[1] > 1:
        peaks = np.count_nonzero(rows == rows.max(axis=1, keepdims=True), axis=1)
        if np.isfinite(rows).all() and (peaks == 1).all():
            return rows.argmax(axis=1), None
        raise CnnaError(
            f"some rows of y in {source} mark no single class. Give one class a sample."
        )
    wrong = ~np.isin(rows[:, 0], np.arange(classes))
    if wrong.any():
        raise CnnaError(
            f"sample {wrong.argmax()} of {source} has the class {rows[wrong.argmax(), 0]}, but the "
            f"network's classes are 0 to {classes - 1}. Number them from 0, in the model's order."
        )
    return rows[:, 0].astype(np.int64), None


def _holds_false_characters(names: np.ndarray) -> bool:
    """NumPy takes any four bytes for one, and Python then fails on the string."""
    codes = np.frombuffer(names.tobytes(), f"{names.dtype.byteorder}u4")
    return bool((codes > sys.maxunicode).any())


def _numbers_of_names(
    names: list[str], classes: int, labels: Sequence[str] | None, source: str
) -> tuple[list[int], str | None]:
    """`names` is sorted. Try them as labels, then as numbers, then in that order."""
    matches = label_matches(names, labels or ())
    if all(matches):
        for name, found in zip(names, matches, strict=True):
            if len(found) > 1:
                raise CnnaError(
                    f"the class {name!r} in {source} fits the labels numbered {found}. "
                    "Name the classes by their numbers instead."
                )
        return [found[0] for found in matches], None
    if all(re.fullmatch("[0-9]{1,9}", name) and int(name) < classes for name in names):
        numbers = list(map(int, names))
        note = (
            f"The class names in {source} were read as class numbers. Keras and torchvision sort "
            "them as text (1, 10, 2); if the model was trained so, export it with those labels."
        )
        return numbers, None if numbers == sorted(numbers) else note
    if any(matches):
        raise CnnaError(
            f"the class {names[matches.index([])]!r} in {source} is not among the network's "
            "labels, though others are. Rename it to its label, or remove it."
        )
    if len(names) != classes:
        raise CnnaError(
            f"cannot tell which of the network's {classes} classes the {len(names)} in {source} "
            f"are ({names[0]!r} is the first). Name them by class number, or export the network "
            "with labels that match their names."
        )
    why = "match none of the network's labels" if labels else "have no labels to match"
    return list(range(classes)), (
        f"The class names in {source} {why}, so they were numbered in sorted order, as Keras "
        f"and torchvision do: {names[0]!r} is class 0."
    )


def label_matches(names: list[str], labels: Sequence[str]) -> list[list[int]]:
    """For each name, the labels that it equals, else resembles, else is a listed synonym of."""
    exact, loose, synonyms = (defaultdict[str, list[int]](list) for _ in range(3))
    for number, label in enumerate(labels):
        exact[label].append(number)
        loose[_loosely(label)].append(number)
        for synonym in set(map(_loosely, label.split(","))):
            synonyms[synonym].append(number)
    return [exact[name] or loose[_loosely(name)] or synonyms[_loosely(name)] for name in names]


def _loosely(name: str) -> str:
    """Folder names change case, separators (T-shirt/top) and, on macOS, Unicode form."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name
