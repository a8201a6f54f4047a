import re

import numpy as np
import pytest

from cnna.compiler import compile_graph
from cnna.hardware import isa
from tests.builder import Builder, same
from tests.cores import CONFIGS


@pytest.fixture
def net(tmp_path):
    """Two starts, and after them a split that needs none."""
    b = Builder(0, (3, 12, 12))
    first = b.host("tanh", [b.max_pool(b.conv(b.input, 16, same(3)))])
    second = b.host("sigmoid", [b.conv(b.depthwise(first, same(3)), 32)])
    network, _ = b.finish(b.gather([second], range(16, 32)))
    network.save(tmp_path / "net.cnna")
    return network, tmp_path / "net.cnna"


def test_it_says_where_each_layer_runs_and_why(cli, net):
    result = cli("compile", net[1], "--json").json
    down, across = result["layers"][0]["fold"]
    assert [(layer["on"], layer["start"], layer["reason"]) for layer in result["layers"]] == [
        ("accelerator", 1, f"on the whole array, with {down}x{across} taps folded into channels"),
        ("accelerator", 1, "in the drain of conv_0"),
        ("host", None, "it works in floating point"),
        ("accelerator", 2, "lane-wise, 3 taps at a time"),
        ("accelerator", 2, "on the whole array"),
        ("host", None, "it works in floating point"),
        ("accelerator", None, "the layout does it, with no instruction"),
    ]
    assert "listing" not in result["layers"][0]
    assert sum(segment["bytes"] for segment in result["segments"]) < result["memory_bytes"]


def test_its_starts_and_traffic_are_those_of_the_estimate_and_of_a_run(cli, net, tmp_path):
    _, path = net
    np.save(tmp_path / "x.npy", np.zeros((2, 3, 12, 12), np.float32))
    compiled, estimated, run = (
        cli(*command, "--batch", 2, "--json").json
        for command in (
            ("compile", path),
            ("estimate", path),
            ("run", path, tmp_path / "x.npy", "--backend", "csim"),
        )
    )
    assert compiled["starts"] == estimated["starts"] == run["starts"] == 2
    assert compiled["dram_bytes"] == 2 * estimated["dram_bytes"] == 2 * run["dram_bytes"]
    assert cli("run", path, tmp_path / "x.npy", "--json").json["starts"] == 2


def test_the_listing_packs_into_the_very_program(cli, net):
    result = cli("compile", net[1], "--listing", "--json").json
    offsets = {it["name"]: it["offset"] for seg in result["segments"] for it in seg["symbols"]}

    (ring,) = result["scratchpad"]
    plane_bytes = 6 * 6 * CONFIGS["default"].word_bytes

    def number(value):
        if not isinstance(value, dict):
            return value
        if value["symbol"] != ring["name"]:
            return offsets[value["symbol"]] + value["offset"]
        first = value["offset"] % plane_bytes // CONFIGS["default"].word_bytes
        record = isa.PLACE.pack(ring=ring["first"], words=ring["words"], first=first)
        return int.from_bytes(record, "little")

    packed = b""
    for instruction in (it for layer in result["layers"] for it in layer["listing"]):
        opcode, fields = isa.Opcode[instruction["name"]], instruction["fields"]
        values = {name: number(value) for name, value in fields.items() if value is not None}
        packed += isa.INSTRUCTIONS[opcode].pack(opcode=opcode, **values)
    runs = compile_graph(net[0].graph, CONFIGS["default"]).runs
    assert packed == b"".join(run.code.tobytes() for run in runs)
    assert len(packed) == result["instructions"] * isa.INSTRUCTION_BYTES


def test_the_text_has_a_line_for_each_instruction(cli, net):
    count = cli("compile", net[1], "--json").json["instructions"]
    short, listed = cli("compile", net[1]).out, cli("compile", net[1], "--listing").out
    assert listed.startswith(short) and "takes 2 starts" in short and "LOAD" not in short
    assert len(re.findall(r"^ +\d+  (LOAD|COMPUTE|STORE|MARK) +\w+=", listed, re.M)) == count
    assert re.search(
        r"depthwise_3 \(depthwise\), in start 2:\n +0  LOAD .*source=tanh_2\+0", listed
    )


def test_a_network_that_never_starts_the_core(cli, tmp_path):
    b = Builder(0, (3, 2, 2))
    b.finish(b.host("tanh", [b.input]))[0].save(tmp_path / "host.cnna")
    assert "takes 0 starts" in cli("compile", tmp_path / "host.cnna", "--listing").out


def test_refusals(cli, net, tmp_path):
    assert "Use 1 to 256" in cli("compile", net[1], "--batch", 257).refusal
    assert "absent.cnna" in cli("compile", tmp_path / "absent.cnna").refusal
    assert "16" in cli("compile", net[1], "--set", "word_bits=8").refusal


def test_it_shows_chains_their_bands_and_the_traffic_that_they_save(cli, tmp_path):
    b = Builder(0, (16, 56, 56), samples=1)
    wide = b.depthwise(b.conv(b.input, 96, relu=True), same(3), relu=True)
    b.finish(b.conv(wide, 16, residual=b.input))[0].save(path := tmp_path / "block.cnna")
    result = cli("compile", path, "--listing", "--json").json
    (chain,) = result["chains"]
    assert chain["layers"] == [layer["name"] for layer in result["layers"]]
    assert [layer["output"] for layer in result["layers"]] == ["ring", "ring", "dram"]
    assert chain["bands"] > 1 and chain["bands"] * chain["rows"][-1] >= 56
    assert chain["ring_bytes"] <= 3 * CONFIGS["default"].activation_kib * 1024 // 4
    written_and_read = 4 * 96 * 56 * 56 * 2
    assert chain["saved_bytes"] == result["saved_bytes"] == pytest.approx(written_and_read, rel=0.1)
    positions = [it["position"] for layer in result["layers"] for it in layer["listing"]]
    assert positions != sorted(positions) == list(range(result["instructions"]))

    text = cli("compile", path, "--listing").out
    assert re.search(rf"1 +conv_0 +conv_2 +3 +{chain['bands']} .* {chain['saved_bytes']:,}", text)
    assert "conv_0 (conv), rows 0 to" in text and "its rows stay on chip" in text
    plain = cli("compile", path, "--set", "fusion=0", "--json").json
    assert (plain["chains"], plain["saved_bytes"]) == ([], 0)
    assert plain["dram_bytes"] > result["dram_bytes"] + 0.9 * written_and_read
