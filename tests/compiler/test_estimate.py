"""The estimate against the compiler's own count of bytes, and against the RTL's of cycles."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pytest

import cnna
from cnna.compiler import Compilation, compile_graph
from cnna.compiler.estimate import estimate_layers
from cnna.costs.timeline import Timeline
from cnna.graph import Window
from tests.builder import Builder, same
from tests.cores import CONFIGS, driver_for, format_for
from tests.random_networks import random_network
from tests.shared_data import shared_folders, shared_path

DEFAULT = CONFIGS["default"]
DRAMS = [{}, {"dram_gbps": 0.4, "dram_latency_ns": 700}, {"dram_gbps": 20, "dram_latency_ns": 0}]


def cycles(graph, config, batch=1):
    return sum(
        layer.cycles for layer in estimate_layers(Compilation(graph, config, batch=batch)).values()
    )


def rtl_cycles(net, x, core, dram, batch=1):
    with driver_for(CONFIGS[core], **dram) as driver:
        driver.load(net.graph, batch=batch)
        driver.infer(net.encode(x[:batch]))
        return sum(counts["cycles"] for counts in driver.counters.values())


@pytest.mark.parametrize("core", CONFIGS)
@pytest.mark.parametrize("seed", range(8))
def test_the_traffic_is_that_of_the_program(core, seed):
    config, batch = replace(CONFIGS[core], **DRAMS[seed % 3]), 1 + seed % 2
    graph = random_network(seed, format_for(config), varied=seed >= 4)[0].graph
    steps = [step for run in compile_graph(graph, config, batch=batch).runs for step in run.steps]
    estimates = estimate_layers(Compilation(graph, config, batch=batch))
    expected = {}
    for step in steps:  # a layer in a chain has one for each band
        if step.instructions or step.fused_into:
            earlier, _ = expected.get(step.layer, (0, None))
            expected[step.layer] = (earlier + step.dram_bytes, step.fused_into)
    found = {name: (layer.dram_bytes, layer.fused_into) for name, layer in estimates.items()}
    assert found == expected


@pytest.mark.parametrize("fusion", [{}, {"fusion": 1, "activation_kib": 16, "depthwise_taps": 2}])
@pytest.mark.parametrize("dram", DRAMS)
def test_skipping_the_turns_of_a_settled_loop_changes_nothing(dram, fusion, monkeypatch):
    b = Builder(0, (24, 30, 30), samples=1)
    graph = b.finish(b.depthwise(b.conv(b.input, 40, same(3)), same(5, 2)))[0].graph
    config = replace(CONFIGS["4x8"], **dram, **fusion)
    timed, add = [], Timeline.add
    monkeypatch.setattr(Timeline, "add", lambda *a, **k: timed.append(add(*a, **k)))
    quick, some = cycles(graph, config), len(timed)
    monkeypatch.setattr(Timeline, "loop", lambda _, stretches: chain.from_iterable(stretches))
    assert quick == pytest.approx(cycles(graph, config), rel=0.002)
    assert some < 0.75 * (len(timed) - some)


@pytest.mark.parametrize(
    ("bound", "shape", "window", "changes"),
    [
        ("array", (128, 28, 28), same(3), {}),
        ("dram", (1024, 1, 1), Window(), {}),
        ("weights", (1024, 1, 1), Window(), {"dram_gbps": 100}),
        ("drain", (16, 32, 32), Window(), {"dram_gbps": 100}),
        ("activations", (16, 64, 64), Window((2, 2), (2, 2)), {"dram_gbps": 100}),
        ("latency", (16, 1, 1), Window(), {"dram_latency_ns": 5000}),
    ],
)
def test_what_bounds_a_layer(bound, shape, window, changes):
    b = Builder(0, shape, samples=1)
    graph = b.finish(b.conv(b.input, 16 if bound == "activations" else 32, window))[0].graph
    (layer,) = estimate_layers(Compilation(graph, replace(DEFAULT, **changes))).values()
    assert layer.bound == bound


@pytest.mark.parametrize(
    "layer",
    [
        lambda b: b.average_pool(b.input),
        lambda b: b.max_pool(b.input, Window((1, 2), (1, 2))),
        lambda b: b.upsample(b.input, (2, 1)),
    ],
    ids=["global pool", "max-pool", "upsampling"],
)
def test_the_formula_counts_the_filling_of_a_block_that_is_held(layer):
    """The driver's deadline rests on it. On this core the filling is nearly all of the time."""
    slow_to_fill = {"in_lanes": 64, "out_lanes": 64, "axi_bits": 32, "accumulator_pixels": 4}
    config = replace(CONFIGS["4x8"], **slow_to_fill)
    b = Builder(0, (1, 1, 257), samples=1)
    graph = b.finish(layer(b))[0].graph
    expected = cycles(graph, config)
    assert compile_graph(graph, config).estimated_cycles == pytest.approx(expected, rel=0.25)


@pytest.mark.slow
@pytest.mark.parametrize("core", CONFIGS)
@pytest.mark.parametrize("seed", range(100, 109))
def test_random_networks_against_the_rtl(core, seed):
    dram, batch = DRAMS[seed % 3], 1 + seed % 2
    net, x = random_network(seed, format_for(CONFIGS[core]), varied=seed >= 106)
    ours = cycles(net.graph, replace(CONFIGS[core], **dram), batch)
    assert ours == pytest.approx(rtl_cycles(net, x, core, dram, batch), rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name in shared_folders("models") if name != "super_resolution"]
)
def test_published_models_against_the_rtl(name):
    folder = shared_path("models", name)
    x = np.load(folder / "x.npy")[:1]
    net = cnna.export(next(folder.glob("model.*")), x)
    ours = cycles(net.graph, CONFIGS["pynq-z2"])
    assert ours == pytest.approx(rtl_cycles(net, x, "pynq-z2", {}), rel=0.05)
