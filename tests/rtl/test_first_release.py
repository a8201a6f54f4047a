"""Today's compiler and driver run every test network on the first release's RTL, bit for bit."""

import re
from pathlib import Path

import numpy as np
import pytest

import cnna
from cnna.compiler import paging
from cnna.data import read_data_for
from cnna.graph import Format
from cnna.hardware import capabilities
from tests.cores import assert_exact, format_for
from tests.first_release import PARAMETERS, first_core
from tests.random_networks import random_network
from tests.shared_data import TODAYS, shared_case, shared_folders, shared_path

pytestmark = pytest.mark.slow

STORED = Path(__file__).parents[1] / "stored" / "version1"
DEMO = cnna.demo_folder()
LARGE = ("squeezenet_fp16", "super_resolution")


@pytest.fixture(scope="module", params=PARAMETERS, ids=lambda bits: f"{bits}-bit")
def driver(request):
    with first_core(request.param) as driver:
        yield driver


def assert_exact_in_the_core(driver, net, x, **options):
    """The host must not earn the right answers."""
    assert_exact(driver, net, x, **options)
    on_host = sum(map(net.graph.macs, driver.program.partition.on_host))
    assert on_host <= net.graph.total_macs / 100
    assert sum(counts["cycles"] for counts in driver.counters.values()) > 0


def test_the_driver_takes_the_core_as_it_reports_itself(driver):
    config = driver.config
    built = PARAMETERS[config.word_bits]
    assert config.multipliers == built["InLanes"] * built["OutLanes"]
    assert config.accumulator_pixels == built["AccumulatorPixels"]
    assert driver.capabilities == capabilities.reported(0b11)


@pytest.mark.parametrize("seed", range(30))
def test_random_networks(driver, seed):
    net, x = random_network(seed, format_for(driver.config))
    assert_exact(driver, net, x, batch=1 + seed % 3, keep_all=seed < 15)


@pytest.mark.parametrize("seed", range(10))
def test_random_networks_with_what_it_lacks(driver, seed):
    assert_exact(driver, *random_network(seed, Format(2, 6), varied=True), batch=1 + seed % 2)


@pytest.mark.parametrize("seed", range(4))
def test_random_networks_with_paged_weights(driver, seed):
    net, x = random_network(seed, format_for(driver.config))
    driver.install(paging.Pager(driver.compilation(net.graph), 256).program(budget=0))
    assert driver.program.fetches
    np.testing.assert_equal(net.decode(driver.infer(net.encode(x[:1]))), net.predict(x[:1]))


def test_the_demo(driver):
    stored = cnna.load(DEMO / "fashion_vgg.cnna")
    x = read_data_for(stored, [DEMO / "calibration"]).array()
    if driver.config.word_bits == 16:
        assert_exact_in_the_core(driver, stored, x[:1])
    net = cnna.export(DEMO / "fashion_vgg.onnx", x, str(format_for(driver.config)), first_core=True)
    assert_exact_in_the_core(driver, net, x[:1])


def test_the_stored_file_gives_its_stored_answers():
    net, stored = cnna.load(STORED / "version1.cnna"), np.load(STORED / "version1.npz")
    with first_core(net.graph.format.word_bits) as driver:
        assert_exact_in_the_core(driver, net, stored["x"], batch=len(stored["x"]))
        answers = net.decode(driver.infer(net.encode(stored["x"])))
    np.testing.assert_equal(answers, [stored[key] for key in stored if key != "x"])


@pytest.mark.parametrize("name", [name for name in shared_folders("models") if name not in LARGE])
def test_published_models(driver, name):
    folder = shared_path("models", name)
    x = np.load(folder / "x.npy")[:1]
    net = cnna.export(
        next(folder.glob("model.*")), x, str(format_for(driver.config)), first_core=True
    )
    assert_exact_in_the_core(driver, net, x)
    assert driver.program.starts == 1 and not driver.program.warnings


@pytest.mark.parametrize("name", [name for part, name in TODAYS if part == "hard"])
def test_todays_networks_give_the_same_integers(driver, name):
    model, x, _ = shared_case("hard", name)
    net = cnna.export(model, x, str(format_for(driver.config)), first_core=True)
    assert_exact(driver, net, x[:1], keep_all=False)
    said = " ".join(driver.program.warnings)
    if name in ("silu_channel_spread", "focus_silu", "squeeze_excite"):
        assert re.search("the host runs '.*A new overlay.*take 1 start", said)
    else:
        assert driver.program.starts == 1
