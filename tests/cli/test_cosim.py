import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

from cnna.graph import reference
from cnna.hardware import rtl
from cnna.hardware.isa import CIRCUIT_KEYS
from cnna.runtime.devices import csim
from cnna.verify import benches, cosim
from tests.builder import POOL_2X2, Builder, same
from tests.cores import CONFIGS, driver_for
from tests.rtl.test_frames import frames_for, stem


def settings(config):
    return [f"--set={key}={getattr(config, key)}" for key in CIRCUIT_KEYS]


SMALL = settings(CONFIGS["4x8"])


@pytest.fixture
def built(tmp_path):
    b = Builder(0, (3, 6, 6), samples=2)
    first = b.conv(b.input, 5, same(3), relu=True)
    second = b.conv(first, 5, residual=first)
    net, x = b.finish(b.conv(b.max_pool(second, POOL_2X2), 3))
    net.save(tmp_path / "my net.cnna")
    np.save(tmp_path / "x.npy", x)
    return net, x


@pytest.fixture
def args(built, tmp_path):
    return ["cosim", tmp_path / "my net.cnna", tmp_path / "x.npy", *SMALL]


@pytest.fixture
def plant(tmp_path, monkeypatch):
    """Has the command use a copy of the RTL with one change."""

    def change(name, right, wrong):
        copies = [shutil.copy(path, tmp_path / path.name) for path in rtl.sources()]
        code = (tmp_path / name).read_text()
        assert code.count(right) == 1
        (tmp_path / name).write_text(code.replace(right, wrong))
        monkeypatch.setattr(rtl, "sources", lambda: copies)

    return change


@pytest.mark.slow
def test_the_cores_agree_and_the_seed_decides_the_stalls(cli, built, args):
    graph = built[0].graph
    result = cli(*args, "--json").json
    assert (result["exact"], result["difference"], result["samples"]) == (True, None, 2)
    sizes = {layer.name: np.prod(graph.tensors[layer.output].shape) for layer in graph.layers}
    assert {layer["name"]: layer["values"] for layer in result["layers"]} == {
        name: 2 * size for name, size in sizes.items()
    }
    again = cli(*args).out
    assert f"agree bit for bit: 2 samples in {result['cycles']:,} cycles" in again
    assert cli(*args, "--json", "--seed", 1).json["cycles"] != result["cycles"]


@pytest.mark.slow
def test_the_first_wrong_value_is_named(cli, built, args, plant):
    plant("cnna_rescale.sv", "CoarseBits'(fine_q[0])", "CoarseBits'(0)")
    done = cli(*args, "--json")
    result, (net, x) = json.loads(done.out), built
    first, layer = result["difference"], net.graph.layers[0]
    assert (done.status, result["exact"], result["samples"]) == (1, False, 1)
    right = reference.evaluate(net.graph, net.encode(x), keep_all=True)[layer.output]
    value = right[0, first["channel"], first["row"], first["column"]]
    assert (first["layer"], first["csim"], first["rtl"]) == (layer.name, value, value - 1)
    assert f"layer {layer.name}, channel {first['channel']}, row {first['row']}" in done.err


@pytest.mark.slow
def test_the_first_wrong_layer_of_a_chain_is_named(cli, plant, tmp_path):
    b = Builder(0, (4, 50, 6), samples=1)
    net, x = b.finish(b.depthwise(b.conv(b.input, 8), same(3)))
    net.save(tmp_path / "chain.cnna")
    np.save(tmp_path / "x.npy", x)
    core = settings(replace(CONFIGS["4x8"], fusion=1, activation_kib=12))
    (chain,) = cli("compile", tmp_path / "chain.cnna", *core, "--json").json["chains"]
    assert chain["layers"] == ["conv_0", "depthwise_1"]
    plant("cnna_ring.sv", "word_q == last_q ? '0 : ", "")
    done = cli("cosim", tmp_path / "chain.cnna", tmp_path / "x.npy", *core, "--json")
    result = json.loads(done.out)
    assert (done.status, result["difference"]["layer"]) == (1, "depthwise_1")
    assert [layer["name"] for layer in result["layers"]] == [it.name for it in net.graph.layers]


@pytest.mark.slow
def test_a_broken_bus_rule_is_named_and_leaves_its_waveform(cli, args, plant, tmp_path):
    plant("cnna_writer.sv", "else if (awready_i) aw_o.valid", "else aw_o.valid")
    waves = tmp_path / "my waves.VCD"
    done = cli(*args, "--waves", waves)
    assert done.status == 1
    assert "u_results_aw.u_channel.valid_until_ready" in done.err
    dump = waves.read_text()
    assert "m_axi_results_awvalid" in dump
    failed_at = int(done.err.split("failed at ")[1].split()[0])
    assert failed_at - 10 <= int(dump.rsplit("\n#", 1)[1].split()[0]) <= failed_at


@pytest.mark.parametrize("name", ["4x8", "8x24-8bit"])
def test_pictures_go_through_the_pixel_reader_if_there_is_one(cli, name, tmp_path, monkeypatch):
    config = CONFIGS[name]
    net = stem(config)
    net.save(tmp_path / "stem.cnna")
    np.save(tmp_path / "frames.npy", frames_for(net, 2))

    def without_cocotb(graph, feeds, *_, **options):
        with driver_for(config) as rtl_core, driver_for(config, csim.library) as c_core:
            found = cosim.compare(rtl_core, c_core, graph, feeds, lambda cycles: None)
            assert (rtl_core.image._linked is rtl_core.program.on_frames) == config.pixel_reader
        return found

    monkeypatch.setattr("cnna.cli.cosim.cosimulate", without_cocotb)
    result = cli("cosim", tmp_path / "stem.cnna", tmp_path / "frames.npy", "--json").json
    assert (result["exact"], result["samples"]) == (True, 2)


def test_a_long_run_is_announced_before_anything_is_built(cli, built, args, tmp_path, monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(benches, "build", interrupt)
    np.save(tmp_path / "x.npy", np.repeat(built[1], 2000, axis=0))
    assert "will take roughly" in cli(*args).err
    assert cli(*args, "--samples", 3).err == "cnna: interrupted.\n"


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (["--samples", "0"], "Use 1 or more"),
        (["--seed", "-1"], "Use 0 to"),
        (["--seed", cosim.MAX_SEED + 1], "Use 0 to"),
        (["--waves", "waves.fst"], "End it in .vcd"),
        (["--waves", "no/such/folder/waves.vcd"], "cannot write"),
        (["--set", "out_lanes=6"], "multiple of"),
    ],
)
def test_refusals(cli, args, more, said):
    assert said in cli(*args, *more).refusal


def test_without_cocotb_it_says_what_to_install(cli, args, monkeypatch):
    monkeypatch.setitem(sys.modules, "cocotb_tools", None)
    benches.require_cocotb.cache_clear()
    assert "pip install '.[all]'" in cli(*args).refusal
