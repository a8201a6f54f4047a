"""Whatever a core lacks runs on the host, with the same integers."""

import numpy as np
import pytest

import cnna
from cnna.compiler import Compilation, lowering
from cnna.compiler.partition import partition
from cnna.graph import Format, Tensor, Window
from cnna.hardware import capabilities
from cnna.hardware.capabilities import LATEST, Capability
from cnna.hardware.instructions import Compute, Store
from cnna.ops import MaxPool
from cnna.ops.remap import ZERO
from cnna.runtime.devices import csim
from tests.builder import Builder, same
from tests.cores import CONFIGS, assert_exact, driver_for
from tests.random_networks import random_network

SMALL, SMALL_8_BIT = CONFIGS["4x8"], CONFIGS["4x8-paired"]
Q2_6 = Format(2, 6)
USES = {
    Capability.CONVOLUTION: lambda it: isinstance(it, Compute) and not it.diagonal,
    Capability.LANEWISE: lambda it: isinstance(it, Compute) and it.diagonal,
    Capability.MAXIMA: lambda it: (
        (isinstance(it, Compute) and it.maximum)
        or (isinstance(it, Store) and it.pool_rows * it.pool_columns > 1)
    ),
    Capability.RESIDUAL: lambda it: isinstance(it, Store) and it.add_residual,
}


@pytest.fixture(scope="module")
def pooled():
    b = Builder(0, (3, 8, 8))
    first = b.max_pool(b.conv(b.input, 8, same(3)))
    return b.finish(b.dense(b.max_pool(b.conv(first, 8, residual=first)), 5))


@pytest.mark.parametrize("lacking", USES)
def test_a_core_is_never_asked_for_what_it_lacks_and_the_answers_stay(lacking):
    used_if_there = 0
    with driver_for(SMALL, csim.library) as driver:
        driver.capabilities = LATEST - {lacking}
        for seed in range(15):
            net, x = random_network(seed)
            whole, partial = (
                list(map(USES[lacking], commands_of(compilation)))
                for compilation in (Compilation(net.graph, SMALL), driver.compilation(net.graph))
            )
            assert not any(partial)
            used_if_there += any(whole)
            assert_exact(driver, net, x, batch=1 + seed % 2, keep_all=seed % 3 == 0)
            assert driver.program.warnings or not any(whole)
    assert used_if_there >= 2


LATER_USES = {
    Capability.ZERO_POINTS: lambda it: isinstance(it, Compute) and (it.pad_value or it.pad_words),
    Capability.WIDE_RESULTS: lambda it: isinstance(it, Store) and it.upper,
    Capability.NARROW_WEIGHTS: lambda it: isinstance(it, Compute) and it.weight_bits,
}


def commands_of(compilation):
    return [it for routine in compilation.routines for it in routine.commands]


@pytest.mark.parametrize("lacking", LATER_USES)
def test_an_older_8_bit_core_gets_only_what_it_knows(lacking):
    used_if_there = 0
    with driver_for(SMALL_8_BIT, csim.library) as driver:
        driver.capabilities = LATEST - {lacking}
        for seed in range(6):
            net, x = random_network(seed, Q2_6, varied=True)
            whole, partial = Compilation(net.graph, SMALL_8_BIT), driver.compilation(net.graph)
            assert not any(map(LATER_USES[lacking], commands_of(partial)))
            assert_exact(driver, net, x)
            if any(map(LATER_USES[lacking], commands_of(whole))):
                used_if_there += 1
                remedies = ["`cnna export --first-core`" in said for said in partial.warnings]
                assert remedies == [True] * (lacking is not Capability.NARROW_WEIGHTS)
    assert used_if_there >= 3


def test_only_layers_that_add_or_pad_with_a_zero_point_need_the_capability():
    b = Builder(0, (3, 8, 8), Q2_6)
    b.tensors[b.input] = Tensor.fixed((3, 8, 8), Q2_6, 1.0, [5, -128, 0])
    last_row_unread = Window((2, 2), (2, 2), pads=(0, 0, 1, 1))
    unpadded = b.conv(b.input, 4), b.conv(b.input, 4, last_row_unread), b.average_pool(b.input)
    copies = b.max_pool(b.input, same(3)), b.upsample(b.input), b.gather([b.input], [2, 0])
    padded = b.conv(b.input, 4, same(3)), b.remap(b.input, [ZERO, 0], [0, 1])
    graph = b.finish(*unpadded, *copies, *padded)[0].graph
    on_host = partition(graph, LATEST - {Capability.ZERO_POINTS}).on_host
    assert tuple(layer.name for layer in on_host) == padded


def test_any_16_bit_core_stores_wide_results():
    b = Builder(0, (3, 4, 4), Q2_6)
    b.conv(b.input, 5)
    compilation = Compilation(
        b.finish(b.widened())[0].graph, SMALL, capabilities=capabilities.reported(0)
    )
    assert not compilation.partition.on_host
    assert [it.high for it in commands_of(compilation) if isinstance(it, Store)] == [32767]


def test_the_warning_says_what_a_new_overlay_would_gain(pooled):
    graph = pooled[0].graph
    assert Compilation(graph, SMALL).warnings == ()
    (warning,) = Compilation(graph, SMALL, capabilities=LATEST - {Capability.MAXIMA}).warnings
    assert "lacks max-pooling, so the host runs 'maxpool_1', 'maxpool_3'" in warning
    assert warning.endswith("take 1 start for each batch instead of 3.")
    (warning,) = Compilation(graph, SMALL, capabilities=LATEST - {Capability.RESIDUAL}).warnings
    assert "spare the host 6.8% of the multiply-accumulates" in warning  # 1,024 of 15,008


@pytest.mark.parametrize("pool_mib", [None, 1])
def test_the_user_is_warned_and_the_report_has_the_places(pooled, monkeypatch, pool_mib):
    net, x = pooled
    monkeypatch.setattr(capabilities, "reported", lambda _: LATEST - {Capability.MAXIMA})
    with cnna.Accelerator(backend="csim") as accelerator:
        with pytest.warns(cnna.RunWarning, match="A new overlay"):
            accelerator.load(net, pool_mib=pool_mib)
        np.testing.assert_array_equal(accelerator.predict(x), net.predict(x))
        report = accelerator.report
    assert [layer.op for layer in report.layers if layer.on == "host"] == ["maxpool"] * 2
    assert report.starts == 3


def test_a_core_reports_only_what_not_every_core_has():
    assert LATEST - capabilities.reported(0) == {it for it in Capability if it.bit is not None}
    assert capabilities.reported(0) >= set(USES)
    assert capabilities.reported(1 << 31 | 1) == capabilities.reported(0) | {Capability.COUNTERS}


def test_an_operator_without_a_row_is_an_error_and_one_with_none_goes_to_the_host(
    pooled, monkeypatch
):
    graph = pooled[0].graph
    monkeypatch.setitem(lowering.LOWERINGS, MaxPool, None)
    assert [place.reason for place in partition(graph).on_host.values()] == [
        "no core has instructions for it"
    ] * 2
    monkeypatch.delitem(lowering.LOWERINGS, MaxPool)
    with pytest.raises(TypeError, match="MaxPool has no row"):
        partition(graph)
