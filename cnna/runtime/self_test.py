"""Small networks with known answers, which use every lane and every port of a core."""

from __future__ import annotations

import numpy as np

from cnna.errors import CheckError
from cnna.graph import Graph, reference
from cnna.ops.specimen import random_graph, random_stem, random_values
from cnna.runtime.driver import Driver, Values

_SIDE, _PICTURE_SIDE = 6, 24
_RUNS = 2  # a stale cache shows only from the second on


def check(driver: Driver) -> None:
    rng, config = np.random.default_rng(0), driver.config
    try:
        graph = random_graph(config.word_bits, rng, config.out_lanes, _SIDE)
        driver.load(graph, keep_all=True)
        for _ in range(_RUNS):
            feeds = {"x": random_values(rng, graph.format, (1, *graph.tensors["x"].shape))}
            _compare(driver, graph, feeds, driver.infer(feeds))
        if config.window_pixels:
            _check_pixel_reader(driver, rng)
    finally:
        driver.unload()


def _check_pixel_reader(driver: Driver, rng: np.random.Generator) -> None:
    graph = random_stem(driver.config.word_bits, rng, _PICTURE_SIDE)
    driver.load(graph)
    if graph.picture and driver.program.on_frames:
        pixels = rng.integers(0, 256, (1, _PICTURE_SIDE, _PICTURE_SIDE, 3), np.uint8)
        feeds = {"x": graph.picture.integers(pixels)}
        _compare(driver, graph, feeds, driver.infer({"x": pixels}, of_frames=True) | feeds)


def _compare(driver: Driver, graph: Graph, feeds: Values, values: Values) -> None:
    expected = reference.evaluate(graph, feeds, keep_all=True)
    wrong = sum(np.count_nonzero(values[name] != expected[name]) for name in values)
    # In so short a time, radiation is a far less likely cause of an alarm than the clock.
    if wrong or driver.soft_errors:
        cause = f"{wrong} values are wrong" if wrong else "its own checks found errors"
        raise CheckError(
            f"the core fails its self-test at {driver.config.clock_mhz:g} MHz: {cause}. "
            "Its clock may be too fast, or a port to memory of the wrong width. Reboot; if it "
            "stays, build again with a lower --set clock_mhz."
        )
