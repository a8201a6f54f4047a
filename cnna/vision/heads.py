"""Reading a few boxes' values out of a detector's maps, in whatever layout those lie."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cnna.graph import Graph, Tensor
from cnna.graph.tables import as_slice, columns, distinct_lines, narrowed
from cnna.ops import Recipe, Tail

Array = np.ndarray
Least = Callable[[float], float | None]  # from a score to the least real value that may give it
_SLACK = 1e-5  # more than float32 can move a score, so that the sieve loses none


class Map(NamedTuple):
    """One `sample` of `words`, which are (plane, sample, row, column, lane) and contiguous.

    Values that are wider than a word have their upper bytes in `upper`.
    """

    words: Array
    upper: Array | None
    sample: int

    @classmethod
    def of(cls, values: Array) -> Map:
        """From one sample's tensor, as the host holds it."""
        return cls(np.ascontiguousarray(values).reshape(len(values), 1, 1, -1, 1), None, 0)


Maps = Mapping[str, Map]


class _Part:
    """The `lines` of a recipe that some of its items read from one head."""

    def __init__(self, head: str, tensor: Tensor, lines: Array, places: Array) -> None:
        self.head, self._tensor = head, tensor
        self.lines = as_slice(lines)
        channels, pixels = np.divmod(places, math.prod(tensor.shape[1:]))
        self._channels, self._pixels = narrowed(channels), narrowed(pixels.T).T.copy()
        self._offsets: dict[tuple[int, ...], Array] = {}  # of the channels, by the words' shape
        if tensor.quantization:
            self._zero_points = tensor.channel_zero_points.astype(float)[self._channels]
            self._steps = tensor.channel_steps[self._channels]

    def integers(self, held: Map, chosen: Array) -> Array:
        shape = _, samples, down, across, lanes = held.words.shape
        if shape not in self._offsets:
            planes, lane = np.divmod(self._channels, lanes)
            self._offsets[shape] = planes * (samples * down * across * lanes) + lane
        at = columns(self._offsets[shape], chosen) + self._pixels.take(chosen, 1) * lanes
        if held.sample:
            at += held.sample * down * across * lanes
        found = held.words.take(at)
        if held.upper is None:
            return found
        return held.upper.take(at).astype(np.int16) << 8 | found.view(np.uint8)

    def real(self, integers: Array, chosen: Array) -> Array:
        if self._tensor.quantization is None:
            return integers
        real = integers.astype(float)  # NumPy is slow to mix types
        real -= columns(self._zero_points, chosen)
        real *= columns(self._steps, chosen)
        return real


class _Level(NamedTuple):
    """Boxes that read the same heads. They are the `items` at `members` of a recipe."""

    recipe: int
    members: Array
    parts: Sequence[_Part]


class Taken(NamedTuple):
    """Copies of all that the `boxes` need: for each level, its own boxes and each part's values."""

    boxes: Array
    levels: Sequence[tuple[_Level, Array, Array, Sequence[Array]]]


class Reader:
    """Some outputs of chosen boxes. `take` is quick, and after it the maps may be overwritten."""

    def __init__(self, graph: Graph, tail: Tail, recipes: Sequence[Recipe]) -> None:
        self._recipes, self._levels = recipes, list(_levels(graph, tail, recipes))
        # Each box's level, and its number in that.
        self._level, self._number = np.empty((2, sum(len(it.items) for it in recipes)), np.intp)
        for at, level in enumerate(self._levels):
            boxes = recipes[level.recipe].items[level.members]
            self._level[boxes], self._number[boxes] = at, np.arange(len(boxes))

    def take(self, maps: Maps, boxes: Array) -> Taken:
        levels, numbers, taken = self._level.take(boxes), self._number.take(boxes), []
        for number, level in enumerate(self._levels):
            if len(own := (levels == number).nonzero()[0]):
                chosen = numbers.take(own)
                values = [part.integers(maps[part.head], chosen) for part in level.parts]
                taken.append((level, own, chosen, values))
        return Taken(boxes, taken)

    def outputs(self, taken: Taken) -> Array:
        """A column for each box."""
        result = np.empty((len(self._recipes[0].result), len(taken.boxes)), np.float32)
        for number, recipe in enumerate(self._recipes):
            levels = [it for it in taken.levels if it[0].recipe == number]
            if not levels:
                continue
            own = np.concatenate([it[1] for it in levels])
            values, end = np.empty((len(recipe.places), len(own)), np.float32), 0
            for level, _, chosen, parts in levels:
                span = slice(end, end := end + len(chosen))
                for part, integers in zip(level.parts, parts, strict=True):
                    values[part.lines, span] = part.real(integers, chosen)
            members = np.concatenate([it[0].members.take(it[2]) for it in levels])
            result[:, own] = recipe.compute(members, values)
        return result


def _levels(graph: Graph, tail: Tail, recipes: Sequence[Recipe]) -> Iterator[_Level]:
    for number, recipe in enumerate(recipes):
        heads, places = tail.locate(recipe.places)
        left = np.ones(len(recipe.items), bool)
        while left.any():
            pattern = heads[:, left.argmax()]
            members = np.flatnonzero((heads == pattern[:, None]).all(axis=0))
            left[members], parts = False, []
            for head in np.unique(pattern):
                name, lines = tail.heads[head], np.flatnonzero(pattern == head)
                parts.append(_Part(name, graph.tensors[name], lines, places[lines][:, members]))
            yield _Level(number, members, parts)


class Sieve:
    """Finds the boxes that may pass a score, by comparing one head's integers where they lie."""

    def __init__(
        self, head: str, tensor: Tensor, places: Array, boxes: Array, least: Least
    ) -> None:
        self.head, self._tensor, self._least = head, tensor, least
        channels, pixels = np.divmod(places, size := math.prod(tensor.shape[1:]))
        self._holds_scores = np.bincount(channels.astype(np.intp), minlength=tensor.shape[0]) > 0
        table = np.full((tensor.shape[0], size), -1, np.int32)
        table[channels, pixels] = boxes
        # A value that is copied into several boxes has no single entry above.
        self.is_sound = bool((table[channels, pixels] == boxes).all())
        # A box's classes have the same line, and a small table stays in the cache.
        distinct, self._lines = distinct_lines(table)
        self._boxes = np.stack([*distinct, np.full(size, -1, np.int32)])
        self._last: tuple[object, tuple[slice, Array, Array]] | None = None

    @classmethod
    def all_of(cls, graph: Graph, tail: Tail, recipes: Sequence[Recipe]) -> list[Sieve]:
        """None at all, unless each score of these recipes rises with one integer."""
        sieves = []
        for recipe in recipes:
            if recipe.least(0.5) is None:
                return []
            heads, places = tail.locate(recipe.places)
            boxes = np.broadcast_to(recipe.items, places.shape)
            for head in np.flatnonzero(np.bincount(heads.ravel().astype(np.intp))):
                tensor, own = graph.tensors[name := tail.heads[head]], heads == head
                if tensor.quantization is None:
                    return []
                sieves.append(cls(name, tensor, places[own], boxes[own], recipe.least))
        return sieves if all(sieve.is_sound for sieve in sieves) else []

    def boxes(self, held: Map, score: float) -> Array:
        """Some may come twice, and -1 is none."""
        words = held.words if held.upper is None else held.upper
        key, last = (score, words.shape, words.dtype, held.upper is None), self._last
        if last is None or last[0] != key:
            last = self._last = key, self._limits(words, score, 0 if held.upper is None else 8)
        planes, limits, starts = last[1]
        _, _, down, across, lanes = words.shape
        # Whole rows are compared at once, since NumPy is slow along an axis as short as the lanes.
        passed = words[planes, held.sample].reshape(len(limits), down, -1) >= limits
        plane, pixel = np.divmod((found := passed.ravel().nonzero()[0]) // lanes, down * across)
        return self._boxes.take(starts.take(plane * lanes + found % lanes) + pixel)

    def _limits(self, words: Array, score: float, shift: int) -> tuple[slice, Array, Array]:
        """The planes with scores, the least words that may pass in a row, and each lane's boxes."""
        least = self._least(score - _SLACK)
        assert least is not None
        tensor, ends, (count, *_, across, lanes) = self._tensor, np.iinfo(words.dtype), words.shape
        counts = np.floor(least / tensor.channel_steps) + tensor.channel_zero_points
        counts = np.where(self._holds_scores, np.floor(counts / (1 << shift)), ends.max)
        limits, lines = np.full(count * lanes, ends.max, words.dtype), np.full(count * lanes, -1)
        limits[: len(counts)], lines[: len(counts)] = counts.clip(ends.min, ends.max), self._lines
        used = np.flatnonzero(self._holds_scores) // lanes
        planes = slice(used[0], used[-1] + 1)
        rows = np.tile(limits.reshape(count, 1, lanes)[planes], across if lanes > 1 else 1)
        starts = lines % len(self._boxes) * self._boxes.shape[1]
        return planes, rows, starts.reshape(count, lanes)[planes]
