"""What a benchmark runs: a few batches, read beforehand, whose files its own must not replace."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cnna.atomic import Place
from cnna.data import read_data_for
from cnna.guard import check_output
from cnna.integers import round_up
from cnna.network import Network
from cnna.runtime.inputs import Given, count, dataset, is_mixed_list, made_up, paths_in, read

_MOST_SAMPLES = 16  # about this many take turns, since power depends on the data
_MOST_BYTES = 32 << 20  # of frames; a board has no room for many photos


def batches(network: Network, x: Any, batch: int) -> list[Any]:
    """A few full batches for `predict`, of random samples if `x` is None.

    Pictures become uint8 frames of their own size, so that all of their preprocessing is timed.
    """
    most = round_up(_MOST_SAMPLES, batch)
    if x is not None and (found := _as_frames(network, x, most)):
        firsts = range(0, len(found), batch)
        lists = [[found[n % len(found)] for n in range(at, at + batch)] for at in firsts]
        return lists if batch > 1 else found
    if x is None and (steps := network.preprocessing):
        noise = np.random.default_rng(0).integers(0, 256, (batch, *steps.size, steps.depth), "u1")
        return [Given({network.graph.inputs[0].name: noise}, random=True, pixels=True)]
    given = made_up(network, batch) if x is None else read(network, x, most)

    def from_sample(first: int) -> Given:
        at = range(first, first + batch)
        return replace(
            given, arrays={k: a.take(at, 0, mode="wrap") for k, a in given.arrays.items()}
        )

    return [from_sample(first) for first in range(0, min(most, count(given.arrays)), batch)]


def _as_frames(network: Network, x: Any, most: int) -> list[np.ndarray]:
    """Up to `most`, spread evenly, and fewer if they are large. Empty unless all are pictures."""
    if network.preprocessing is None:
        return []
    x = list(x) if isinstance(x, deque) else x
    found: list[np.ndarray] = []
    for item in x[:most] if is_mixed_list(network, x) else [x]:
        if (data := dataset(network, item)) is None:
            return []
        taken = min(most, len(data))
        for number in range(taken):
            if (picture := data.picture(number * len(data) // taken)) is None:
                return []
            found.append(np.asarray(picture))
            if len(found) == most or sum(frame.nbytes for frame in found) > _MOST_BYTES:
                return found
    return found


def check_outputs(
    outputs: Mapping[str, Place | None], network: Network, file: Place | None, x: Any
) -> None:
    """Refuse any that is the network's `file`, or one that `x` names. Their keys are for people."""
    at_risk = {what: path for what, path in outputs.items() if path and os.path.isfile(path)}
    if not at_risk:
        return
    items = x.values() if isinstance(x, Mapping) else [x]
    paths = [path for item in items for path in paths_in(item)]
    in_folders = (read_data_for(network, paths).names or ()) if paths else ()
    for what, path in at_risk.items():
        check_output(path, [file, *paths, *in_folders], what)
