import shutil
import sys
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest

import cnna
from cnna.graph import Format
from tests.builder import Builder, same
from tests.cores import CONFIGS
from tests.random_networks import random_network

SMALL = {
    key: getattr(CONFIGS["4x8"], key)
    for key in ("in_lanes", "out_lanes", "activation_kib", "accumulator_pixels")
} | {"plain": 1}


@pytest.fixture
def accelerator():
    with cnna.Accelerator(backend="rtl", overrides=SMALL) as accelerator:
        yield accelerator


@pytest.fixture(scope="module")
def classifier():
    b = Builder(0, (4, 8, 8), samples=5)
    scores = b.dense(b.max_pool(b.conv(b.input, 8, same(3), relu=True)), 64)
    return b.finish(b.host("tanh", [scores], quantized=False))


def test_networks_swap_and_answer_as_the_reference(accelerator):
    for seed, fmt in enumerate([Format(2, 14), Format(3, 9), Format(2, 14)]):
        net, x = random_network(seed, fmt)
        accelerator.load(net)
        np.testing.assert_equal(accelerator.predict(x), net.predict(x))


def test_the_report_says_where_each_layer_ran(accelerator, classifier):
    net, x = classifier
    accelerator.load(net)
    accelerator.predict(x)
    report = accelerator.report.as_dict()
    conv, pool, dense, tanh = report["layers"]
    assert (report["source"], report["multipliers"]) == ("rtl", 32)
    assert report["macs"] == 8 * 8 * 4 * 8 * 9 + 128 * 64
    assert report["cycles"] == conv["cycles"] + dense["cycles"]
    assert report["latency_s"] == report["cycles"] / 250e6
    assert 0 < dense["share_of_peak"] < conv["share_of_peak"] < 1
    assert max(dense["waits"], key=dense["waits"].get) == "weights"
    assert sum(dense["waits"].values()) < dense["cycles"]
    assert (pool["on"], pool["cycles"], pool["fused_into"]) == ("accelerator", 0, conv["name"])
    assert (tanh["on"], tanh["macs"], tanh["cycles"]) == ("host", 0, 0)


def test_a_batch_shares_the_dense_weights(accelerator, classifier):
    net, x = classifier
    traffic = []
    for batch in (1, 5, 3):
        accelerator.load(net, batch=batch)
        np.testing.assert_array_equal(accelerator.predict(x), net.predict(x))
        traffic.append(accelerator.report.layers[2].dram_bytes)
    assert traffic[1] < traffic[2] < traffic[0] / 2


def test_the_reference_backend_times_nothing(classifier):
    net, x = classifier
    with cnna.Accelerator() as accelerator:
        accelerator.load(net)
        np.testing.assert_array_equal(accelerator.predict(x), net.predict(x))
        report = accelerator.report.as_dict()
    assert report["source"] == "ref"
    assert [report[key] for key in ("cycles", "latency_s", "gops", "dram_bytes")] == [None] * 4


def test_calls_out_of_order_say_what_is_missing(accelerator, classifier):
    net, x = classifier
    with pytest.raises(cnna.CnnaError, match="no network is loaded"):
        accelerator.predict(x)
    accelerator.load(net)
    with pytest.raises(cnna.CnnaError, match="no report yet"):
        _ = accelerator.report
    with pytest.raises(cnna.CnnaError, match="batch of 0"):
        accelerator.load(net, batch=0)
    accelerator.close()
    with pytest.raises(cnna.CnnaError, match="no network is loaded"):
        accelerator.predict(x)


def test_an_unknown_backend_is_refused():
    with pytest.raises(cnna.CnnaError, match="no backend 'gpu'"):
        cnna.Accelerator(backend="gpu")


def test_a_network_with_no_layer_for_the_core(accelerator):
    b = Builder(0, (4, 2, 2), samples=3)
    net, x = b.finish(b.host("tanh", [b.input], quantized=False))
    accelerator.load(net, pool_mib=1)
    np.testing.assert_array_equal(accelerator.predict(x), net.predict(x))
    assert accelerator.report.cycles == 0 and "1 layer on the host" in repr(accelerator.report)
    with pytest.raises(cnna.CnnaError, match="nothing to time"):
        accelerator.benchmark()


def test_the_hosts_work_does_not_grow_with_the_layers(accelerator):
    def lines_run(depth):
        b = Builder(0, (4, 2, 2), samples=1)
        net, x = b.finish(reduce(lambda tensor, _: b.conv(tensor, 4), range(depth), b.input))
        accelerator.load(net)
        accelerator.predict(x)  # for whatever happens only once
        lines = []

        def trace(frame, event, argument):
            lines.append(event)
            return trace

        usual = sys.gettrace()
        sys.settrace(trace)
        try:
            accelerator.predict(x)
        finally:
            sys.settrace(usual)
        return len(lines)

    assert lines_run(40) == lines_run(2)


def test_jupyter_gets_tables_in_which_names_stay_text(accelerator, classifier):
    net, x = classifier
    first, *rest = net.graph.layers
    net = cnna.Network(replace(net.graph, layers=(replace(first, name=r"<b>$\x$"), *rest)))
    accelerator.load(net)
    result = accelerator.benchmark(x)
    for shown in (net, result.report):
        page = shown._repr_html_()
        assert "<table>" in page and "&lt;b&gt;" in page and "<b>" not in page
    assert "data:image/png" in result._repr_html_()


def test_a_benchmark_writes_over_none_of_its_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(cnna.demo_folder() / "fashion_vgg.cnna", "net.cnna")
    shutil.copytree(cnna.demo_folder() / "images" / "bag", "bags")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with cnna.Accelerator() as accelerator:
        accelerator.load("net.cnna")
        for x, log in (
            ("bags/00018.png", "bags/00018.csv"),  # its plot would be the photo
            ("bags", "bags/00018.csv"),
            (None, "net.cnna"),
        ):
            with pytest.raises(cnna.CnnaError, match="is an input"):
                accelerator.benchmark(x, seconds=0.01, log=log)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"config": {"in_lanes": 8}}, "not a dict. Give single settings as overrides"),
        ({"board": 96}, "board takes"),
        ({"overrides": ["in_lanes=8"]}, "Give a dict"),
        ({"config": "absent.toml"}, "cannot read absent.toml"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises(cnna.CnnaError, match=message):
        cnna.Accelerator(**settings)
