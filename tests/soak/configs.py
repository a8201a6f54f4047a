"""Seeded legal configurations, from the values that `Config` declares and the boards allow."""

import math
from contextlib import suppress
from dataclasses import fields, replace
from functools import cache
from itertools import combinations, cycle
from random import Random
from typing import NamedTuple

import numpy as np

from cnna.errors import CnnaError
from cnna.hardware import boards
from cnna.hardware.config import _CHOICES, _REAL_RANGES, _WHOLE_RANGES, Config

# The clock and the DRAM take no new simulator, so each case draws its own.
CIRCUIT = [each.name for each in fields(Config) if each.name in _CHOICES | _WHOLE_RANGES]
_PROTECTIONS = ("full", "none", "full", "parity", "none")  # which the cores take in turn
_CANDIDATES = 40  # for each core
_WIDE_EVERY = 8  # a simulator takes long to build and to run, the more so the wider it is
_MOST_CELLS = {False: 256, True: 4096}
_USUAL_SPREAD = 6  # of a real setting, as a factor on its board's value
_SKEW = 2  # towards the low end of a range, since only small memories cut a small network


class Core(NamedTuple):
    board: boards.Board
    config: Config


def random_cores(seed, count):
    """Of some random candidates, each is the one with the most values, and then pairs of values,
    that no earlier core has.
    """
    rng, cores, seen = Random(seed), [], set()

    def novelty(core):
        new = _traits(core) - seen
        return sum(len(trait) == 1 for trait in new), len(new)

    for number in range(1, count + 1):
        cells = _MOST_CELLS[number % _WIDE_EVERY == 0]
        cores.append(max((_legal_core(rng, cells) for _ in range(_CANDIDATES)), key=novelty))
        seen |= _traits(cores[-1])
    return [
        Core(board, replace(config, protection=level))
        for (board, config), level in zip(cores, cycle(_PROTECTIONS))
    ]


def with_random_timing(core, rng, *, extreme):
    """Its configuration with another clock and DRAM: near the board's, or anywhere at all."""
    config = core.config
    for key, (low, high) in _REAL_RANGES.items():
        value = getattr(config, key) * _USUAL_SPREAD ** rng.choice([0, rng.uniform(-1, 1)])
        if extreme:
            value = rng.choice([value, low, high, high * 10 ** rng.uniform(-5, 0)])
        changed = replace(config, **{key: float(f"{np.clip(value, low, high):.3g}")})
        with suppress(CnnaError):
            core.board.check(changed)
            config = changed
    return config


def least(key):
    return _CHOICES[key][0] if key in _CHOICES else _WHOLE_RANGES[key][0]


@cache
def _boards():
    """The shipped ones, and a user's own whose ports take all that a core can have."""
    shipped = [boards.load(name) for name in boards.names()]
    ports = boards.Ports(**{each.name: max(_CHOICES[each.name]) for each in fields(boards.Ports)})
    return [*shipped, replace(boards.load("kv260"), name="own", ports=ports)]


def _legal_core(rng, most_cells):
    while True:
        board = rng.choice(_boards())
        settings = {key: _value(rng, key) for key in CIRCUIT}
        settings["out_lanes"] += -settings["out_lanes"] % settings["in_lanes"]
        if settings["in_lanes"] * settings["out_lanes"] <= most_cells:
            with suppress(CnnaError):
                board.check(config := replace(board.plain[16], **settings))
                return Core(board, config)


def _value(rng, key):
    if key in _CHOICES:
        return rng.choice(_CHOICES[key])
    low, high = _WHOLE_RANGES[key]
    return round(low * (high / low) ** min(max(rng.uniform(-0.05, 1.05), 0), 1) ** _SKEW)


def _traits(core):
    """Values, and pairs of them. One in a range counts by its quarter of the draws."""
    values = [("board", core.board.name)]
    for key in CIRCUIT:
        value = getattr(core.config, key)
        if key in _WHOLE_RANGES:
            low, high = _WHOLE_RANGES[key]
            value = min(int(4 * math.log(value / low, high / low) ** (1 / _SKEW)), 3)
        values.append((key, value))
    return {*combinations(values, 1), *combinations(values[1:], 2)}
