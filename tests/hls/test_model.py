"""The SystemC model against the reference, bit for bit, and against the RTL, cycle for cycle."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

import cnna
from cnna.graph import Format
from cnna.hardware import isa
from cnna.runtime.devices import csim, simulator
from cnna.toolchain.sources import shipped
from sim.benches.programs import REPORT_BYTES, random_program
from tests.builder import Builder
from tests.cores import CONFIGS, assert_exact, driver_for, format_for
from tests.random_chains import eager_chains, random_chain
from tests.random_networks import random_network
from tests.rtl.test_exact import SHAPES
from tests.shared_data import shared_path

TOLERANCE = 0.08  # on networks this small, a handful of cycles is a percent


@pytest.fixture(
    scope="module",
    params=[pytest.param(n, marks=[] if n == "4x8" else pytest.mark.slow) for n in CONFIGS],
)
def config(request):
    return CONFIGS[request.param]


@pytest.fixture(scope="module")
def model(config):
    with driver_for(config, csim.library) as driver:
        yield driver


@pytest.fixture(scope="module")
def rtl(config):
    with driver_for(config) as driver:
        yield driver


def measure(driver, net, x):
    """The counters summed over all layers, and the bytes that the DRAM moved."""
    before = driver.device.bytes_moved()
    assert_exact(driver, net, x[:1])
    return sum(driver.counters.values(), Counter()), driver.device.bytes_moved() - before


def assert_same_time_and_traffic(model, rtl, net, x):
    (ours, our_bytes), (theirs, their_bytes) = (measure(core, net, x) for core in (model, rtl))
    assert (ours["busy"], our_bytes) == (theirs["busy"], their_bytes)
    assert ours["cycles"] == pytest.approx(theirs["cycles"], rel=TOLERANCE)


@pytest.mark.parametrize("seed", range(15, 20))
def test_zero_points_wide_results_and_narrow_weights(model, rtl, seed):
    assert_same_time_and_traffic(model, rtl, *random_network(seed, Format(2, 6), varied=True))


@pytest.mark.parametrize("seed", range(15))
def test_random_networks_take_the_rtls_time_and_traffic(model, rtl, seed):
    net, x = random_network(seed, format_for(model.config))
    assert_same_time_and_traffic(model, rtl, net, x)
    # The HLS core loads one more block of weights ahead, and a small layer's channel records.
    config = model.config
    slack = 30 + config.word_bytes * 8 * config.out_lanes // config.strip_bits
    for layer, counts in rtl.counters.items():
        found = model.counters[layer]["cycles"]
        records = net.graph.tensors[layer].shape[0] * isa.CHANNEL.size * 8 // config.map_port_bits
        assert found == pytest.approx(counts["cycles"], rel=0.15, abs=slack + records), layer


@pytest.mark.parametrize("seed", range(6))
def test_chains_in_bands_take_the_rtls_time_layer_by_layer(model, rtl, seed):
    if not model.config.fusion:
        pytest.skip("the core has no scratchpad")
    net, x = random_chain(seed, format_for(model.config))
    with eager_chains(rows=1 + seed % 4):
        for core in (model, rtl):
            assert_exact(core, net, x[:1], keep_all=False)
    ours, theirs = (sum(core.counters.values(), Counter()) for core in (model, rtl))
    assert ours["busy"] == theirs["busy"]
    assert ours["cycles"] == pytest.approx(theirs["cycles"], rel=0.03)
    for layer, counts in rtl.counters.items():
        found = model.counters[layer]["cycles"]
        assert found == pytest.approx(counts["cycles"], rel=0.15, abs=100), layer


@pytest.mark.parametrize("seed", range(15, 30))
def test_random_networks_in_batches_with_memory_reused(model, seed):
    net, x = random_network(seed, format_for(model.config))
    assert_exact(model, net, x, batch=2 + seed % 2, keep_all=False)


@pytest.mark.parametrize("name", SHAPES)
def test_hard_shapes(model, name):
    shape, describe = SHAPES[name]
    b = Builder(0, shape, format_for(model.config), 1)
    assert_exact(model, *b.finish(*describe(b)))


def test_random_programs_leave_the_rtls_bytes(model, rtl):
    for seed in range(8):
        program = random_program(model.config, seed)
        ours, theirs = (program.run(core.device)[REPORT_BYTES:] for core in (model, rtl))
        assert (ours != program.image[REPORT_BYTES:]).any()
        np.testing.assert_array_equal(ours, theirs)


@cache
def exported(name, fmt):
    folder = shared_path("models", name)
    (source,) = folder.glob("model.*")
    return cnna.export(source, folder / "x.npy", str(fmt)), np.load(folder / "x.npy")[:1]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cifar10_pytorch", "dscnn_kws", "mnist_cntk"])
def test_shared_models(model, name):
    assert_exact(model, *exported(name, format_for(model.config)))


@pytest.mark.parametrize(
    "dram",
    [{"dram_gbps": 0.2}, {"dram_latency_ns": 2000}, {"dram_gbps": 100, "dram_latency_ns": 0}],
    ids=str,
)
def test_the_time_follows_the_dram(dram):
    case, cycles = random_network(2), []
    for arguments in ((), (csim.library,)):
        with driver_for(CONFIGS["4x8"], *arguments, **dram) as driver:
            cycles.append(measure(driver, *case)[0]["cycles"])
    assert cycles[1] == pytest.approx(cycles[0], rel=TOLERANCE)


def cycles_of_a_fresh_model(seed):
    with driver_for(CONFIGS["4x8"], csim.library) as driver:
        return measure(driver, *random_network(seed))[0]["cycles"]


def test_the_time_does_not_depend_on_when_the_host_looks(monkeypatch):
    usual = cycles_of_a_fresh_model(4)
    monkeypatch.setattr(simulator, "_PAUSE_CYCLES", 37)
    assert cycles_of_a_fresh_model(4) == usual


def test_models_in_several_threads_keep_apart(monkeypatch):
    alone = list(map(cycles_of_a_fresh_model, range(4)))
    monkeypatch.setattr(simulator, "_PAUSE_CYCLES", 500)  # so that their runs interleave
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(cycles_of_a_fresh_model, range(4))) == alone


@pytest.mark.slow
def test_the_csim_backend_reports_each_layer(cli, tmp_path):
    demo = shipped("models/demo")
    run = ("run", demo / "fashion_vgg.cnna", demo / "images" / "bag", "--json", "-o")
    report = cli(*run, tmp_path / "csim.npy", "--backend", "csim").json
    assert cli(*run, tmp_path / "ref.npy").json["source"] == "ref"
    np.testing.assert_array_equal(*(np.load(tmp_path / f"{n}.npy") for n in ("csim", "ref")))
    assert report["source"] == "csim"
    for layer in report["layers"]:
        assert layer["cycles"] >= layer["macs"] / report["multipliers"]
