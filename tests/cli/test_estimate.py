import pytest

from tests.dse.sweeps import small_network

PLAIN_Z2 = ("--board", "pynq-z2", "--set", "plain=1")


@pytest.fixture
def net(tmp_path):
    return small_network(tmp_path / "net.cnna")


def test_the_report_has_the_form_of_a_run(cli, net):
    result = cli("estimate", net, *PLAIN_Z2, "--set", "clock_mhz=100", "--json").json
    layers = result["layers"]
    assert (result["source"], result["multipliers"], result["dsp"]) == ("estimate", 192, 212)
    assert result["cycles"] == sum(layer["cycles"] for layer in layers) > result["macs"] / 192
    assert result["latency_s"] == result["cycles"] / 100e6
    assert [bool(layer["bound"]) for layer in layers] == [True, False, True, True]
    assert layers[1]["fused_into"] == layers[0]["name"]


def test_the_table_says_what_bounds_each_layer_and_what_the_chip_lacks(cli, net):
    lines = cli("estimate", net, *PLAIN_Z2, "--set", "out_lanes=32").out.splitlines()
    assert lines[0].endswith("DRAM bytes  bound by")
    bounds = {line.split()[0]: line[lines[0].index("bound by") :] for line in lines[1:5]}
    assert bounds["conv_0"] == "dram"
    assert bounds["dense_3"] == "weights"  # one port cannot draw what the DRAM could give
    assert lines[-1] == "It does not fit: the chip lacks 56 DSP."


def test_a_batch_shares_the_dense_weights(cli, net):
    one, four = (cli("estimate", net, "--batch", n, "--json").json["layers"][-1] for n in (1, 4))
    assert four["dram_bytes"] < one["dram_bytes"] / 2
    assert "Use 1 to 256" in cli("estimate", net, "--batch", 0).refusal
