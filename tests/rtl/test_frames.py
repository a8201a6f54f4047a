"""The core reads a camera's packed pixels, and gives the answers of the host's preprocessing."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import cnna
from cnna.compiler import Compilation, paging
from cnna.compiler.frames import FrameReader
from cnna.errors import CheckError
from cnna.graph import Picture
from cnna.hardware import boards
from cnna.hardware.settings import resolve
from cnna.ops import specimen
from cnna.report.estimate import estimate_report
from cnna.runtime import self_test
from cnna.runtime.devices import csim, verilated
from tests.builder import POOL_2X2, Builder, same
from tests.cores import CONFIGS, driver_for, format_for
from tests.random_stems import eager_frames, for_pictures, frames_for, random_stem

CORES = {"csim": csim.library, "rtl": verilated.library}
CASES = [
    pytest.param(name, core, marks=[pytest.mark.slow] * (name == "default"))
    for name in ("4x8-second", "8x24-8bit", "default")
    for core in CORES
]


def stem(config, size=(40, 44), window=same(3, 2)):  # noqa: B008
    b = Builder(0, (3, *size), format_for(config), varied=True)
    return for_pictures(b, b.conv(b.conv(b.input, 8, window, relu=True), 8, same(3)))


def answer(driver, net, pixels):
    return net.decode(driver.infer({"input": pixels}, of_frames=True))


def assert_exact_both_ways(driver, net, pixels):
    x = net.preprocessing.normalize(pixels)
    expected = net.predict(x)
    np.testing.assert_array_equal(answer(driver, net, pixels), expected)
    np.testing.assert_array_equal(net.decode(driver.infer(net.encode(x))), expected)
    np.testing.assert_array_equal(answer(driver, net, pixels[::-1]), expected[::-1])


@pytest.fixture
def slow_host():
    with eager_frames():
        yield


@pytest.mark.parametrize(("name", "core"), CASES)
def test_any_window_over_any_frame(name, core, slow_host):
    with driver_for(CONFIGS[name], CORES[core]) as driver:
        for seed in range(24):
            net, batch = random_stem(seed, format_for(driver.config)), 1 + seed % 3
            driver.load(net.graph, batch=batch)
            assert_exact_both_ways(driver, net, frames_for(net, batch - (seed % 6 == 5), seed))


@pytest.mark.parametrize(("name", "core"), CASES)
def test_the_estimate_knows_its_cycles_and_bytes(name, core):
    with driver_for(CONFIGS[name], CORES[core]) as driver:
        net = stem(driver.config, (96, 100))
        driver.load(net.graph)
        before = driver.device.bytes_moved()
        answer(driver, net, frames_for(net, 1))
        estimate = estimate_report(net.graph, driver.config)
        assert estimate.dram_bytes == driver.device.bytes_moved() - before
        cycles = sum(layer["cycles"] for layer in driver.counters.values())
        assert estimate.cycles == pytest.approx(cycles, rel=0.05)


def test_each_start_of_a_paged_first_layer_loads_the_levels(slow_host):
    with driver_for(CONFIGS["8x24-8bit"]) as driver:
        b = Builder(0, (3, 12, 12), format_for(driver.config))
        net = for_pictures(b, b.conv(b.input, 240, same(3, 2), weight_bits=8))
        program = paging.Pager(driver.compilation(net.graph), 2048).program(0)
        assert sum(run.on_frames is not None for run in program.runs) > 2
        driver.install(program)
        assert_exact_both_ways(driver, net, frames_for(net, 1))


def test_a_stream_takes_frames_and_floats_in_any_order():
    config = CONFIGS["8x24-8bit"]
    net = stem(config)
    pixels = frames_for(net, 5)
    x = net.preprocessing.normalize(pixels)

    def camera():
        buffer = pixels[0].copy()
        for number in range(5):
            buffer[:] = pixels[number]
            yield x[number] if number in (1, 4) else buffer

    with cnna.Accelerator(backend="csim", overrides=vars(config)) as acc, warnings.catch_warnings():
        warnings.simplefilter("ignore", cnna.RunWarning)
        acc.load(net)
        answers, traffic = zip(
            *((y, acc.report.dram_bytes) for y in acc.stream(camera())), strict=True
        )
    np.testing.assert_array_equal(np.concatenate(answers), net.predict(x))
    assert traffic[0] == traffic[2] == traffic[3] < traffic[1] == traffic[4]


def test_the_host_lays_out_what_the_core_cannot_read():
    config = resolve(8)

    def reads(net, config=config):
        return Compilation(net.graph, config).program.on_frames is not None

    net = stem(config)
    assert reads(net)
    assert not reads(net, replace(config, pixel_reader=0))
    assert not reads(replace(net, preprocessing=None))
    b = Builder(0, (3, 20, 20), format_for(config))
    assert not reads(for_pictures(b, b.conv(b.input, 4, same(3)), b.conv(b.input, 4)))
    b = Builder(0, (3, 20, 20), format_for(config))
    assert not reads(for_pictures(b, b.conv(b.max_pool(b.input, POOL_2X2), 4)))


@pytest.mark.parametrize("name", ["4x8-second", "8x24-8bit"])
def test_the_self_test_finds_a_pixel_reader_with_wrong_levels(name, monkeypatch):
    levels = FrameReader.levels.func

    def shifted(reader):
        picture = Picture("x", np.roll(reader.picture.levels, 1), reversed=False)
        return levels(replace(reader, picture=picture))

    with driver_for(CONFIGS[name]) as driver:
        self_test.check(driver)
        monkeypatch.setattr(FrameReader.levels, "func", shifted)
        with pytest.raises(CheckError, match="fails its self-test"):
            self_test.check(driver)


@pytest.mark.parametrize("board", boards.names())
def test_the_self_test_reaches_every_default_pixel_reader(board):
    for bits in (8, 16):
        config = resolve(bits, board)
        graph = specimen.random_stem(bits, np.random.default_rng(0), self_test._PICTURE_SIDE)
        assert bool(Compilation(graph, config).program.on_frames) == bool(config.pixel_reader)
